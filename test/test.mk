# The first run of any target here but test-unit builds etcd, kube-apiserver and kube-controller-manager
# into the user's cache folder. KUBEBUILDER_ASSETS may name a folder of ready ones instead.

# Never cached: the tests build the binary themselves, so Go cannot tell when it has changed.
INTEGRATION = CGO_ENABLED=0 $(GO) test -count=1 -timeout=20m

.PHONY: demo test test-unit test-integration test-fencing test-watchdog test-ecosystem test-parity test-compat control-plane record-release

# Turns the list of `go build -v` into progress, and passes all else on.
count_packages = awk '/[ :]/ { print; next } ++n % 100 == 0 { print "  compiled " n " packages"; fflush() }'

demo: SHELL := bash -o pipefail
demo: ## Watch nodes die, starve and get repaired on a real API server; KEEP=1 leaves it running
	@echo "Building. The first time, with etcd and Kubernetes, this takes about 10 minutes on two cores."
	@$(GO) build $(TAGS) -v -buildvcs=auto -o bin/ ./test/demo $(COMMAND) 2>&1 | $(count_packages)
	@NODE_LIFECYCLE_MANAGER_BINARY=$(CURDIR)/bin/node-lifecycle-manager exec bin/demo $(if $(KEEP),-keep)

# The soak mostly waits, and the first build with the race detector takes minutes.
test: control-plane ## Run the unit tests, the integration tests and a short soak
	$(MAKE) -j2 test-unit soak-short
	$(MAKE) test-integration

# A simulation has one goroutine, so the race detector would only slow it down.
SIMULATIONS = ./internal/sim ./internal/fencing/watchdog/watchdogsim ./internal/cli/simulate
OTHER_UNITS = $(filter-out $(shell $(GO) list $(SIMULATIONS)),$(shell $(GO) list ./cmd/... ./pkg/... ./internal/... ./test/reference))

test-unit: ## Run the unit tests with the race detector, and the simulations
	nice $(GO) test -vet=off $(SIMULATIONS)
	@CGO_ENABLED=1 nice $(GO) test -race -vet=off $(OTHER_UNITS)

test-integration: control-plane ## Test the built binary on a real API server; RUN=regexp picks tests
	$(INTEGRATION) -run='$(RUN)' ./test/controlplane ./test/integration

test-fencing: control-plane ## Test fencing in depth (needs fence-agents, ipmitool and openipmi)
	$(INTEGRATION) -tags=fencing -run='$(or $(RUN),^TestFencing)' ./test/integration
	$(INTEGRATION) -tags=fencing ./internal/fencing/devices

test-ecosystem: control-plane ## Test with Helm, kustomize, Prometheus, KWOK and go install (needs helm, kubectl and prometheus)
	$(INTEGRATION) -timeout=30m -tags=ecosystem -run='$(or $(RUN),^TestEcosystem)' ./test/integration

test-watchdog: ## Test the watchdog agent on three QEMU guests (root; installs what it needs)
	GO='$(GO)' RUN='$(RUN)' test/watchdog/run.sh

test-parity: control-plane ## Run the scenarios of stock behaviour on kube-controller-manager, then on us
	$(INTEGRATION) -run='^TestParity' ./test/integration -stock
	$(INTEGRATION) -run='^TestParity' ./test/integration

test-compat: ## Test on Kubernetes 1.25 to 1.37 (needs micromamba); VERSIONS="1.33.4" picks others
	CGO_ENABLED=0 $(GO) run ./test/compat $(if $(RUN),-run='$(RUN)') $(VERSIONS)

# A step of its own, because go test would hide the progress of the build.
control-plane:
	@CGO_ENABLED=0 $(GO) run ./test/controlplane/prepare

record-release: control-plane ## Record what a release promises, as test data (RELEASE=tag or commit)
	$(INTEGRATION) -run='^TestPromised' ./test/integration -record-release='$(or $(RELEASE),$(error set RELEASE))'
	$(INTEGRATION) -run='^TestPromised|^TestUpgradeInTheMiddle' ./test/integration
