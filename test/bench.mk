.PHONY: bench bench-docs soak soak-short

SEED ?= 1
DURATION ?= 10m

# The limit leaves room for stock beside the API server's garbage, in 23 GiB. No controller reaches it.
bench: ## Measure ours beside stock (SCENARIO=a,b NODES=n ONLY=ours PROFILES=1 ARGS=--help)
	GOMEMLIMIT=12GiB CGO_ENABLED=0 $(GO) run ./test/bench $(if $(SCENARIO),--scenario=$(SCENARIO)) $(if $(NODES),--nodes=$(NODES)) \
		$(if $(ONLY),--only=$(ONLY)) $(if $(PROFILES),--profiles) $(ARGS)

bench-docs: ## Put the last benchmark run into docs/performance.md and its chart
	CGO_ENABLED=0 $(GO) run ./test/bench --publish=docs $(ARGS)

soak: ## Run random faults against two replicas (SEED=1,2,3 DURATION=10m NODES=100 ARGS=-v)
	CGO_ENABLED=0 $(GO) run ./test/soak --seed=$(SEED) --duration=$(DURATION) $(if $(NODES),--nodes=$(NODES)) $(ARGS)

soak-short: ## Test the soak and benchmark programs, then run every kind of fault for about a minute
	CGO_ENABLED=0 $(GO) test ./test/soak/... ./test/bench
	@$(MAKE) --no-print-directory soak DURATION=30s
