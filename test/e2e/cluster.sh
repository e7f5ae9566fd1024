# Builds the images and brings up the cluster.

address=192.0.2.10
loader=/lib64/ld-linux-x86-64.so.2

build_releases() {
	step "Building two releases (minutes, the first time)"
	local n
	folder=$root
	for n in 1 2; do
		# Unpacking fails if an earlier release's tarball is left.
		mkdir "$W/dist$n"
		touch "$W/dist$n/node-lifecycle-manager-v0.0.0-e2e.0-linux-amd64.tar.gz"
		DIST=$W/dist$n VERSION=v0.0.0-e2e.$n follow builder install.md "Get a release#1"
	done
}

build_kubeadm_images() {
	kube_version=$("$KUBE/kubeadm" version -o short)
	CGO_ENABLED=0 "$GO" -C "$root" build -o "$W/img/pause" ./test/e2e/pause
	pack_image 1 "$W/img/pause"
	pack_image "$kube_version" "$KUBE/kube-controller-manager"
}

pack_image() {
	CGO_ENABLED=0 "$GO" -C "$root/hack/release" run . -version "$1" -user 0 -out "$W/img" image "amd64=$2" >/dev/null
}

start_cluster() {
	step "Starting Kubernetes $kube_version with kubeadm's credentials"
	start_host
	start_control_plane
	spawn node bash "$W/contained/jail.sh" "$id-node" bash "$W/contained/node.sh"
	node_pid=$!
	await "the node" node_is Ready True
	kube label node cp1 node-role.kubernetes.io/control-plane= >/dev/null
	await "the built-in controller to admit the node" node_is_untainted
	await "kube-controller-manager's mirror pod" kube -n kube-system get pod kube-controller-manager-cp1
}

start_host() {
	ip netns add "$id"
	# Both ends stay inside, so the default route that kubeadm wants leads nowhere.
	ip -n "$id" link add eth0 type veth peer name eth1
	ip -n "$id" address add $address/24 dev eth0
	local link
	for link in lo eth0 eth1; do ip -n "$id" link set $link up; done
	ip -n "$id" route add default via 192.0.2.1
	W=$W ip netns exec "$id" unshare -m -u --propagation private bash "$W/contained/host.sh" >"$W/log/host" 2>&1 &
	host_pid=$!
	pids+=($!)
	await "the namespaces (see $W/log/host)" test -e "/proc/$host_pid/root/run/e2e-host"
}

start_control_plane() {
	cat >"$W/kubeadm.yaml" <<-END
		apiVersion: kubeadm.k8s.io/v1beta4
		kind: ClusterConfiguration
		kubernetesVersion: $kube_version
		imageRepository: localhost
		controllerManager:
		  # Our image of it holds the binary alone, which may need the loader.
		  extraVolumes:
		  - {name: loader, hostPath: $loader, mountPath: $loader, readOnly: true, pathType: File}
	END
	kubeadm_phase certs all
	kubeadm_phase kubeconfig all
	kubeadm_phase control-plane controller-manager
	local pki=/etc/kubernetes/pki
	spawn etcd "$ETCD" --data-dir="$W/etcd" --unsafe-no-fsync
	spawn kube-apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$address \
		--authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --service-cluster-ip-range=10.96.0.0/12 \
		--client-ca-file=$pki/ca.crt --tls-cert-file=$pki/apiserver.crt --tls-private-key-file=$pki/apiserver.key \
		--requestheader-client-ca-file=$pki/front-proxy-ca.crt --requestheader-allowed-names=front-proxy-client \
		--requestheader-username-headers=X-Remote-User --service-account-issuer=https://$address:6443 \
		--service-account-key-file=$pki/sa.pub --service-account-signing-key-file=$pki/sa.key \
		--kubelet-client-certificate=$pki/apiserver-kubelet-client.crt --kubelet-client-key=$pki/apiserver-kubelet-client.key \
		--kubelet-preferred-address-types=InternalIP
	await "the API server" kube --kubeconfig=/etc/kubernetes/super-admin.conf get --raw /readyz
	kubeadm_phase upload-config kubeadm
	spawn kube-scheduler kube-scheduler --kubeconfig=/etc/kubernetes/scheduler.conf --secure-port=0 --leader-elect=false
}

kubeadm_phase() {
	on_host kubeadm init phase "$@" --config "$W/kubeadm.yaml" >>"$W/log/kubeadm" 2>&1 || fail "kubeadm: $(tail "$W/log/kubeadm")"
}

start_systemd() {
	spawn systemd bash "$W/contained/jail.sh" "$id-systemd" bash "$W/contained/systemd.sh"
	systemd_pid=$!
	await "systemd" on_systemd systemctl is-active op.target
}

node_is() { [ "$(kube get node cp1 -o jsonpath="{.status.conditions[?(@.type=='$1')].status}")" = "$2" ]; }
node_taints() { kube get node cp1 -o jsonpath='{.spec.taints[*].key}'; }
node_has_taint() { [[ $(node_taints) == *$1* ]]; }
node_is_untainted() { local taints && taints=$(node_taints) && [ -z "$taints" ]; }
