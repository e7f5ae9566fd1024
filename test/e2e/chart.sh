# The steps with the Helm chart. They begin and end with the systemd service in charge.

chart_pod() { kube -n kube-system get pods -l app.kubernetes.io/name=node-lifecycle-manager -o jsonpath="{.items[*]$1}"; }
chart_runs() { [[ $(chart_pod '.spec.containers[0].image') == *:$1 && $(chart_pod '.status.containerStatuses[0].ready') == true ]]; }
chart_is_gone() { [ -z "$(chart_pod .metadata.name)" ]; }

move_to_the_chart_with_no_network() {
	step "Installing the chart on a node that is tainted not-ready, and has no network plugin"
	on_systemd systemctl stop node-lifecycle-manager
	mv "$W/node/cni/lo.conflist" "$W/node/"
	await "the kubelet to miss its network plugin" node_is Ready False
	kube taint node cp1 node.kubernetes.io/not-ready:NoSchedule node-role.kubernetes.io/control-plane:NoSchedule >/dev/null
	folder=$W/dist1/release
	expect_new_start follow node deployment.md "With Helm#1"
	chart_runs v0.0.0-e2e.1 || fail "helm returned before the pod was ready"
	[ "$(on_node stat -c %u "$(dirname "$(pod_root)")")" = 65532 ] || fail "it does not run as its own user"

	step "Giving the node its network"
	kube taint node cp1 node-role.kubernetes.io/control-plane- >/dev/null
	# containerd notices a write, but not a rename.
	cp "$W/node/lo.conflist" "$W/node/cni/"
	await "the manager to admit the node" node_is_untainted
	follow node deployment.md "Check#1"
	expect_output "^pass +permissions .*system:serviceaccount:kube-system:node-lifecycle-manager"

	# With one node there is one replica, which tolerates every taint.
	local pod
	pod=$(chart_pod .metadata.uid)
	lose_the_kubelet 50
	kube taint node cp1 example.com/all:NoExecute >/dev/null
	sleep 5
	kube taint node cp1 example.com/all- >/dev/null
	[ "$(chart_pod .metadata.uid)$(chart_pod .metadata.deletionTimestamp)" = "$pod" ] || fail "it evicted itself"
}

upgrade_the_chart() {
	step "Upgrading the chart, then adding a policy and a fence device"
	folder=$W/dist2/release
	expect_new_start follow node deployment.md "With Helm#1"
	await "the new version" chart_runs v0.0.0-e2e.2
	cat >"$W/values.yaml" <<-END
		policies: {metal: {allNodes: true, fencing: {}}}
		fencing:
		  devices: {cp1: [{redfish: {url: "https://127.0.0.1:1/redfish/v1/Systems/1", username: fence, passwordFile: password}}]}
		  files: {password: secret}
	END
	expect_new_start on_node helm upgrade node-lifecycle-manager "$folder/manifests" -n kube-system -f "$W/values.yaml" --wait >"$W/log/helm"
	# Nothing listens there: the refusal shows that it could read the device and its password.
	await "the device's error" status_mentions "connection refused"
	expect_someone_in_charge
}

status_mentions() { [[ $(on_host "$folder/node-lifecycle-manager" status cp1 -o json) == *"$1"* ]]; }

uninstall_the_chart() {
	step "Uninstalling the chart"
	follow node deployment.md "Uninstall#1"
	follow node upgrade.md "Upgrade#1"
	await "the pod to go" chart_is_gone
	expect_new_start on_systemd systemctl start node-lifecycle-manager
}
