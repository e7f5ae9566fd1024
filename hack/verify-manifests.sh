#!/bin/sh
# Has systemd, Helm and Prometheus read the manifests that are meant for them.
set -eu
cd "$(dirname "$0")/.."
units=$(mktemp -d)
trap 'rm -rf "$units"' EXIT

# systemd-analyze wants the program to exist.
for unit in manifests/systemd/*.service manifests/systemd/*.path; do
	sed 's|^ExecStart=/usr/local/bin/node-lifecycle-[a-z]* |ExecStart=/bin/true |' "$unit" >"$units/${unit##*/}"
done
# Without --recursive-errors, a misspelt key is only a warning.
systemd-analyze verify --recursive-errors=no "$units"/*
# The threshold is in tenths of the score.
systemd-analyze security --offline=true --threshold=15 "$units/node-lifecycle-manager.service" >"$units/security"
tail -n 1 "$units/security"

helm lint --strict manifests
helm lint --strict manifests --set watchdog.enabled=true

promtool check rules manifests/alerts.yaml
promtool test rules hack/alerts_test.yaml
