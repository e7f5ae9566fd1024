# Runs containerd and the kubelet, under jail.sh.
set -e
[ $$ = 1 ] && [ ! -w /proc/sys/vm/swappiness ] || { echo "not contained" >&2; exit 1; }
# These are new peer groups: the namespace was made private first.
mount --make-rshared /

cat >"$W/node/containerd.toml" <<END
version = 2
root = "$W/node/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.zfs", "io.containerd.snapshotter.v1.devmapper", "io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_cgroup = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    conf_dir = "$W/node/cni"
    bin_dir = "/usr/lib/cni"
END
echo '{"cniVersion":"0.3.1","name":"lo","plugins":[{"type":"loopback"}]}' >"$W/node/cni/lo.conflist"
cat >"$W/node/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
staticPodPath: /etc/kubernetes/manifests
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
evictionHard: {memory.available: "1Mi"}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
resolvConf: ""
volumePluginDir: $W/flex
authentication: {x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}}
END

containerd -c "$W/node/containerd.toml" >"$W/log/containerd" 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 0.3; done
for image in "$W"/img/*.oci.tar; do ctr -n k8s.io images import "$image"; done
kubelet --config "$W/node/kubelet.yaml" --kubeconfig /etc/kubernetes/kubelet.conf --root-dir "$W/node/kubelet" \
	--cert-dir "$W/node/kubelet/pki" --node-ip 192.0.2.10 -v2 >"$W/log/kubelet" 2>&1 &
echo $! >/run/kubelet.pid
trap exit TERM
wait
