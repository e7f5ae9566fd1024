#!/bin/bash
# Follows the manual's pages on installing and upgrading on a one-node kubeadm cluster with a real kubelet and systemd.
#
# Needs root on Linux amd64 with cgroup2, and containerd, runc, the CNI plugins, systemd, iproute2,
# curl, kubectl and helm. All of it runs in namespaces of its own, with no way out to the network.
#   KUBE  a folder with kubeadm, kubelet, kube-apiserver, kube-controller-manager and kube-scheduler, 1.31 or later
#   ETCD  the etcd binary
# Both default to what `make test-compat` leaves in the cache. KEEP=1 keeps the logs of a run that passed.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
source "$here/lib.sh"
source "$here/cluster.sh"
source "$here/scenario.sh"
source "$here/chart.sh"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/node-lifecycle-manager
KUBE=${KUBE:-$cache/kubernetes-1.34.3/bin}
ETCD=${ETCD:-$(find "${KUBEBUILDER_ASSETS:-$cache}" -name etcd -type f -print -quit 2>/dev/null || true)}
GO=${GO:-go}

[ "$(id -u)" = 0 ] || fail "this test needs root"
[ -x "$ETCD" ] || fail "no etcd: set ETCD, or run 'make test-compat' first"
kube_programs=(kubeadm kubelet kube-apiserver kube-controller-manager kube-scheduler)
for program in "${kube_programs[@]}"; do
	[ -x "$KUBE/$program" ] || fail "no $program in $KUBE: set KUBE, or run 'make test-compat' first"
done
for program in containerd ctr runc kubectl helm curl ip nsenter unshare setpriv /lib/systemd/systemd /usr/lib/cni/loopback; do
	command -v $program >/dev/null || fail "$program is not installed"
done

W=$(mktemp -d /tmp/nlm-e2e.XXXXXX)
id=${W##*/}
mkdir -p "$W"/{log,img,bin,etc/kubernetes/manifests,node/{fake,cni},sd/{units,empty}}
cp -r "$here/contained" "$W/"
# Copies, because links into /tmp or /var/tmp would dangle in systemd's jail.
cp "$(command -v kubectl)" "$(command -v helm)" "${kube_programs[@]/#/$KUBE/}" "$W/bin/"
trap 'clean_up $?' EXIT
trap 'exit 130' INT TERM

build_releases
build_kubeadm_images
start_cluster
try_it
install_and_migrate
renew_under_the_static_pod
recreate_the_kubelets_lease
lose_the_kubelet 50
upgrade_to_a_dedicated_user
move_to_systemd
renew_under_systemd
lose_the_kubelet 25
move_to_the_chart_with_no_network
upgrade_the_chart
uninstall_the_chart
roll_back
expect_all_documented_commands_ran
step "PASS"
