CONTROLLER_GEN ?= $(GO) run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
# Where the generated files go.
OUT := manifests

render_chart = echo '\# Written by `make generate` from the chart. Do not edit.' && \
	helm template node-lifecycle-manager manifests --namespace=kube-system $(1) | cat -s

.PHONY: generate generate-manifests verify-generated

generate: generate-manifests ## Write the CRD, the dashboard, the kustomization's resources and the reference (needs helm)
	$(GO) test -p 1 -run '^TestReference' ./cmd/... ./test/reference -update-reference

# evictionRate is a number, which the generator calls dangerous.
generate-manifests: SHELL := bash -o pipefail
generate-manifests:
	$(CONTROLLER_GEN) crd:allowDangerousTypes=true paths=./internal/api output:stdout >$(OUT)/crds/crd.yaml
	cp $(OUT)/crds/crd.yaml $(OUT)/crd.yaml
	$(GO) -C hack/dashboard run . >$(OUT)/dashboard.json
	{ $(call render_chart); } >$(OUT)/kustomize/generated.yaml
	{ $(call render_chart,--set podMonitor.enabled=true --set prometheusRule.enabled=true --show-only templates/monitoring.yaml); } \
		>$(OUT)/kustomize/monitoring/generated.yaml
	{ $(call render_chart,--set watchdog.enabled=true --show-only templates/watchdog-daemonset.yaml); } >$(OUT)/watchdog/daemonset.yaml

verify-generated: ## Fail if a generated manifest is stale; unit tests do that for the reference
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && cp -R manifests/. "$$fresh" && $(MAKE) -s generate-manifests OUT="$$fresh" && \
		{ diff -ru manifests "$$fresh" || { echo "manifests/ is stale: run make generate"; exit 1; }; }
