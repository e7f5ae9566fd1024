#!/bin/sh
# Runs the watchdog tests on three QEMU guests, in a network namespace of their own. `make test-watchdog` calls it.
# It needs root, and a Debian on amd64, on which it installs what is missing. It never opens this machine's watchdog.
set -eu
cd "$(dirname "$0")/../.."
GO=${GO:-go}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/node-lifecycle-manager/guest

[ "$(id -u)" = 0 ] || { echo "$0 needs root, to install packages and to make a network" >&2; exit 1; }

packages="qemu-system-x86 busybox-static iproute2"
# shellcheck disable=SC2086
if ! dpkg -s $packages >/dev/null 2>&1; then
	apt-get update
	DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages
fi

# The kernel is only unpacked, so that this machine's own stays as it is.
if [ ! -e "$cache/vmlinuz" ]; then
	work=$(mktemp -d)
	kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
	(cd "$work" && apt-get download "$kernel" && dpkg-deb -x ./*.deb .)
	mkdir -p "$cache"
	for module in watchdog i6300esb e1000; do
		# Later kernels compress their modules, or have the watchdog core built in.
		find "$work" -name "$module.ko*" -exec cp {} "$cache" \;
	done
	find "$cache" -name '*.xz' -exec busybox unxz -f {} \;
	cp "$work"/boot/vmlinuz-* "$cache/vmlinuz"
	rm -r "$work"
fi

# All that may download something comes before the namespace, which has no way out.
export CGO_ENABLED=0
$GO run ./test/controlplane/prepare
$GO list -deps -test -tags=watchdog ./cmd/... ./test/watchdog >/dev/null
exec unshare --net $GO test -vet=off -count=1 -timeout=30m -v -tags=watchdog -run="${RUN:-}" ./test/watchdog -guest-files="$cache"
