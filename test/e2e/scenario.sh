# The steps of the test. Each takes the cluster from where the one before left it.

kubeadm_conf=/etc/kubernetes/controller-manager.conf

unpack() {
	folder=$W/dist$1
	follow node install.md "Get a release#2"
	expect_output "node-lifecycle-manager v0.0.0-e2e.$1 "
	folder+=/release
}

pod_field() { kube -n kube-system get pod node-lifecycle-manager-cp1 -o jsonpath="{$1}"; }
pod_runs() { [[ $(pod_field '.spec.containers[0].image') == *:$1 && $(pod_field '.status.containerStatuses[0].ready') == true ]]; }
pod_restarts_are() { [ "$(pod_field '.status.containerStatuses[0].restartCount')" = "$1" ]; }
pod_root() { echo "/proc/$(on_node pgrep -f '^/node-lifecycle-manager ')/root"; }

# expect_pod_sees_only FILE
expect_pod_sees_only() {
	local seen
	seen=$(on_node find "$(pod_root)/etc/kubernetes" -type f -printf '/etc/kubernetes/%P\n')
	[ "$seen" = "$1" ] || fail "the pod can read: $seen"
}

pod_is_gone() { [ -z "$(kube -n kube-system get pods -l component=node-lifecycle-manager -o name)" ]; }

# Each start of the manager elects itself under a new identity.
leader() { kube -n kube-system get lease node-lifecycle-manager -o jsonpath='{.spec.holderIdentity}'; }
leader_is_not() { local now && now=$(leader) && [ -n "$now" ] && [ "$now" != "$1" ]; }
is_ready() { on_host curl -ksf https://127.0.0.1:10277/readyz; }

# expect_new_start COMMAND...
expect_new_start() {
	local before
	before=$(leader)
	"$@"
	await "a new start after: $*" leader_is_not "$before"
	await "readiness" is_ready
}

# Only a running node lifecycle controller turns a cordon into a taint.
expect_someone_in_charge() {
	kube cordon cp1 >/dev/null
	await "the cordon's taint" node_has_taint unschedulable
	kube uncordon cp1 >/dev/null
	await "the cordon's taint to go" node_is_untainted
}

try_it() {
	step "Trying it with --dry-run"
	unpack 1
	follow node install.md "Carry over your flags#1"
	expect_output "^none$"
	follow node install.md "Grant its rights#1"
	expect_output "^pass +built-in-controller .* is on in"
	expect_output "Caches are synced"
}

install_and_migrate() {
	step "Installing the static pod"
	follow node install.md "As a static pod#1"
	pod_runs v0.0.0-e2e.1 || fail "the wait ended before the pod was ready"
	expect_pod_sees_only $kubeadm_conf

	step "Turning the built-in controller off"
	follow node install.md "Turn the built-in controller off#1"
	sed '1,/^controllerManager:/d' "$folder/manifests/kubeadm-config.yaml" | sed -i '/^controllerManager:/r /dev/stdin' "$folder/cluster.yaml"
	follow node install.md "Turn the built-in controller off#2"
	rm "$folder/cluster.yaml" # as on any other node
	follow node install.md "Turn the built-in controller off#3"
	follow node install.md "Check#1"
	expect_output "^pass +taint-eviction +only node-lifecycle-manager evicts"
	await "the other controllers" kcm_health_is '[+]deployment-controller' '[+]node-lifecycle-controller'
	expect_someone_in_charge
	follow node metrics.md "Routes#1"
	expect_output "^node_lifecycle_manager_leading 1"
	[ "$(on_host curl -ks -o /dev/null -w '%{http_code}' https://127.0.0.1:10277/metrics)" = 403 ] || fail "/metrics is open"
}

# kcm_health_is WITH WITHOUT
kcm_health_is() {
	local health
	health=$(on_host curl -ks 'https://127.0.0.1:10257/healthz?verbose') && [[ $health == *"$1"* && $health != *"$2"* ]]
}

# Renews a copy, so that the file in use is only ever renamed over.
renew_by_rename() {
	on_host bash -ec "mkdir -p $W/copy; cp -a /etc/kubernetes/. $W/copy/
		unshare -m bash -ec 'mount --bind $W/copy /etc/kubernetes; kubeadm certs renew controller-manager.conf' >>$W/log/kubeadm 2>&1
		cp $W/copy/controller-manager.conf $kubeadm_conf.new
		mv $kubeadm_conf.new $kubeadm_conf"
}

expect_a_broken_kubeconfig_to_be_ignored() {
	local before
	before=$(leader)
	on_host bash -ec "cp $kubeadm_conf $W/intact.conf; truncate -s -100 $kubeadm_conf"
	sleep 8
	is_ready >/dev/null && [ "$(leader)" = "$before" ] || fail "a broken kubeconfig stopped the manager"
	on_host cp "$W/intact.conf" $kubeadm_conf
}

renew_under_the_static_pod() {
	step "Renewing the static pod's credentials, in place and by rename"
	expect_new_start follow node credentials.md "Renewed credentials#1"
	expect_a_broken_kubeconfig_to_be_ignored
	pod_restarts_are 0 || fail "the container restarted"
	expect_new_start renew_by_rename
	await "one restart of the container" pod_restarts_are 1
	on_node cmp "$(pod_root)$kubeadm_conf" $kubeadm_conf || fail "the pod has the old kubeconfig"
	# The new mount must show a write in place as the first did.
	expect_new_start follow node credentials.md "Renewed credentials#1"
	expect_someone_in_charge
	pod_restarts_are 1 || fail "the container restarted again"
}

lease_uid() { kube -n kube-node-lease get lease cp1 -o jsonpath='{.metadata.uid}'; }

recreate_the_kubelets_lease() {
	step "Deleting the kubelet's Lease"
	local before
	before=$(lease_uid)
	follow node maintenance.md "After changing a kubelet's Lease duration#1"
	await "a new Lease" lease_uid
	[ "$(lease_uid)" != "$before" ] || fail "the old Lease is still there"
	node_is Ready True || fail "the node was marked"
}

# lose_the_kubelet GRACE_SECONDS
lose_the_kubelet() {
	step "Stopping the kubelet, with a grace period of $1 s"
	local stopped=$SECONDS
	on_node bash -c 'kill -STOP $(</run/kubelet.pid)'
	await "Unknown" node_is Ready Unknown
	local took=$((SECONDS - stopped))
	# Its last renewal may have come 10 s before it was stopped.
	((took >= $1 - 11 && took <= $1 + 14)) || fail "Unknown after $took s"
	await "the taint" node_has_taint unreachable
	[[ $(kube get node cp1 -o jsonpath="{.metadata.managedFields[?(@.subresource=='status')].manager}") == *node-lifecycle-manager* ]] ||
		fail "another controller marked the node"
	step "Unknown after $took s; continuing the kubelet"
	on_node bash -c 'kill -CONT $(</run/kubelet.pid)'
	await "Ready" node_is Ready True
	await "the taint to go" node_is_untainted
}

upgrade_the_static_pod() {
	follow node install.md "As a static pod#1"
	pod_runs v0.0.0-e2e.2 || fail "the wait ended before the new pod was ready"
}

upgrade_to_a_dedicated_user() {
	step "Upgrading, and moving to the dedicated user"
	unpack 2
	follow node upgrade.md "Upgrade#1"
	follow node credentials.md "A dedicated user#1"
	[ "$(on_host stat -c %a /etc/kubernetes/node-lifecycle-manager/kubeconfig)" = 600 ] || fail "others can read the key"
	follow node credentials.md "A dedicated user#2"
	expect_new_start upgrade_the_static_pod
	expect_someone_in_charge
	expect_pod_sees_only /etc/kubernetes/node-lifecycle-manager/kubeconfig
	expect_new_start follow node credentials.md "A dedicated user#1"
	pod_restarts_are 0 || fail "the container restarted"
	local schema
	for schema in node-lifecycle-manager node-lifecycle-manager-leader-election; do
		[[ $(kube get --raw /metrics) == *"apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"$schema\""* ]] ||
			fail "no request matched the FlowSchema $schema"
	done
}

move_to_systemd() {
	step "Replacing the static pod with the systemd service"
	follow node upgrade.md "Stop the manager#1"
	await "the pod to go" pod_is_gone
	start_systemd
	folder=$W/dist1/release
	expect_new_start follow systemd install.md "As a systemd service#1"
	[ "$(on_systemd bash -c 'stat -c %u /proc/$(systemctl show -P MainPID node-lifecycle-manager)/task')" != 0 ] || fail "it runs as root"
}

renew_under_systemd() {
	step "Renewing the service's credentials, in place and by rename"
	expect_new_start follow systemd credentials.md "Renewed credentials#1"
	expect_new_start renew_by_rename
	# The repair restarts it.
	expect_new_start expect_a_broken_kubeconfig_to_be_ignored

	step "Upgrading the service, with the dedicated user and a flag of its own"
	folder=$W/dist2/release
	on_systemd sed -i 's/^ARGS=.*/ARGS="--node-monitor-grace-period=25s -v=1"/' /etc/default/node-lifecycle-manager
	expect_new_start follow systemd install.md "As a systemd service#1"
	expect_new_start follow systemd credentials.md "A dedicated user#1"
	expect_someone_in_charge
	[ "$(on_systemd systemctl show -P NRestarts node-lifecycle-manager)" = 0 ] || fail "the service crashed"
}

roll_back() {
	step "Rolling back"
	follow node upgrade.md "Roll back#1"
	sed -i -e '/- name: controllers$/,+1d' "$folder/cluster.yaml"
	follow node upgrade.md "Roll back#2"
	rm "$folder/cluster.yaml"
	follow node upgrade.md "Roll back#3"
	follow node upgrade.md "Roll back#4"
	expect_output "^on in cp1$"
	[[ $(kube -n kube-system get pod kube-controller-manager-cp1 -o jsonpath='{.spec}') != *-nodelifecycle* ]] ||
		fail "the wait ended before the built-in controller was on"
	follow systemd upgrade.md "Stop the manager#2"
	! is_ready || fail "the service still runs"
	await "the built-in controller" kcm_health_is '[+]node-lifecycle-controller' '[-]'
	expect_someone_in_charge

	{
		kube taint node cp1 node-lifecycle-manager.io/degraded:NoSchedule
		kube annotate node cp1 node-lifecycle-manager.io/taint-swapped-at=2026-01-01T00:00:00Z
		kube patch node cp1 --subresource=status -p '{"status":{"conditions":[{"type":"HeartbeatDegraded","status":"True"}]}}'
		kube -n kube-system create configmap node-lifecycle-manager-pause
	} >/dev/null
	follow node upgrade.md "Remove what it left#1"
	local left
	left=$(kube get node cp1 -o jsonpath='{.metadata.annotations}{.spec}{.status.conditions}' &&
		kube get -A -o name configmaps,leases,roles,rolebindings,clusterroles,clusterrolebindings,flowschemas)
	! grep -E 'node-lifecycle-manager|HeartbeatDegraded' <<<"$left" || fail "these were left behind"
}
