CONTROLLER_GEN ?= $(GO) run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
# evictionRate is a number, which the generator calls dangerous.
print_crd = $(CONTROLLER_GEN) crd:allowDangerousTypes=true paths=./internal/api output:stdout

.PHONY: generate verify-generated

generate: ## Write manifests/crd.yaml from the types in internal/api
	$(print_crd) >manifests/crd.yaml.new && mv manifests/crd.yaml.new manifests/crd.yaml

verify-generated: ## Fail if manifests/crd.yaml is stale
	$(print_crd) | diff -u manifests/crd.yaml - || { echo "manifests/crd.yaml is stale: run make generate"; exit 1; }
