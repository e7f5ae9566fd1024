VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 1)
ARCH ?= $(shell $(GO) env GOARCH)
ARCHES ?= amd64 arm64
DIST ?= dist

release_dir = $(abspath $(DIST))/linux-$(1)
release_binary = $(release_dir)/node-lifecycle-manager,$(release_dir)/node-lifecycle-agent
release = CGO_ENABLED=0 $(GO) -C hack/release run . -version '$(VERSION)' -epoch $(SOURCE_DATE_EPOCH) -root $(CURDIR) -out $(abspath $(DIST))

.PHONY: image dist verify-manifests test-release test-e2e release-always

image: release-binary-$(ARCH) ## Write an OCI archive to dist/ (ARCH, VERSION); needs no Docker
	$(release) image $(ARCH)=$(call release_binary,$(ARCH))

dist: $(ARCHES:%=release-binary-%) ## Write Linux tarballs and their checksums to dist/ (ARCHES, VERSION)
	rm -f $(abspath $(DIST))/node-lifecycle-manager-*-linux-*.tar.gz
	$(release) dist $(foreach arch,$(ARCHES),$(arch)=$(call release_binary,$(arch)))

release-binary-%: release-always
	CGO_ENABLED=0 GOOS=linux GOARCH=$* $(GO) build $(TAGS) -trimpath -buildvcs=false \
		-ldflags '-s -w -X $(shell $(GO) list -m)/internal/server/buildinfo.version=$(VERSION)' \
		-o $(call release_dir,$*)/ $(COMMAND) $(AGENT)

verify-manifests: ## Check the systemd units, the chart and the alerts (needs systemd-analyze, helm and promtool)
	hack/verify-manifests.sh

test-release: ## Test the tool behind image and dist
	CGO_ENABLED=0 $(GO) -C hack/release test ./...

test-e2e: ## Follow the install pages on a real kubelet and systemd, in namespaces (root; see test/e2e/run.sh)
	GO='$(GO)' test/e2e/run.sh
