GO ?= go
# Static, and sharing one build cache with the test control plane.
export CGO_ENABLED ?= 0

COMMAND := ./cmd/node-lifecycle-manager
AGENT := ./cmd/node-lifecycle-agent
# Without this tag, gRPC's debug pages keep the linker from dropping a third of the binary.
TAGS := -tags=grpcnotrace
GOLANGCI_LINT_VERSION := v2.12.2
GOLANGCI_LINT ?= $(shell command -v golangci-lint || echo $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION))
# The linter's cache holds absolute paths, so two checkouts that share one get each other's findings.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
# Other modules with Go code of their own.
TOOL_MODULES := $(dir $(wildcard hack/go.mod hack/*/go.mod))

.DEFAULT_GOAL := help
.PHONY: help build install lint bench-decisions

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/node-lifecycle-manager and bin/node-lifecycle-agent
	$(GO) build $(TAGS) -buildvcs=auto -o bin/ $(COMMAND) $(AGENT)

install: ## Install the binary into GOBIN
	$(GO) install $(TAGS) -buildvcs=auto $(COMMAND)

lint: ## Run golangci-lint on all code, tests too
	$(GOLANGCI_LINT) run ./...
	$(foreach module,$(TOOL_MODULES),(cd $(module) && $(GOLANGCI_LINT) run ./...) &&) true

bench-decisions: ## Benchmark the decisions alone, at 5,000 and 50,000 nodes
	$(GO) test -run '^$$' -bench . ./internal/sim ./internal/cli/simulate

include $(wildcard test/*.mk hack/*.mk)
