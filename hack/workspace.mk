.PHONY: verify-workspace

linked_modules = $(GO) list -deps -f '{{with .Module}}{{.Path}} {{.Version}}{{end}}' $(COMMAND)

# `go install ...@version` ignores go.work, so the workspace must not change what is linked.
verify-workspace: ## Check that go doc and go list -m all work, and that go.work changes no dependency
	$(GO) list -m all >/dev/null
	$(GO) doc ./pkg/options >/dev/null
	$(GO) doc options.Options >/dev/null
	test "$$($(linked_modules))" = "$$(GOWORK=off $(linked_modules))"
	$(foreach module,$(TOOL_MODULES) test/controlplane/binaries,$(GO) -C $(module) list -m all >/dev/null &&) true
