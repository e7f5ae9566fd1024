package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestTheStaticPodMountsItsKubeconfigAlone(t *testing.T) {
	manifest, err := harness.ReadManifest("static-pod.yaml")
	must(t, err)
	var pod corev1.Pod
	must(t, yaml.UnmarshalStrict(manifest, &pod))
	for _, volume := range pod.Spec.Volumes {
		expectEqual(t, "the mounted path", "/etc/kubernetes/controller-manager.conf", volume.HostPath.Path)
	}
}

func TestRotationOfAMountedKubeconfig(t *testing.T) {
	if output, err := exec.Command("unshare", "-rm", "true").CombinedOutput(); err != nil {
		t.Skipf("no mount namespace: %v: %s", err, output)
	}
	c := newCluster(t)
	via := c.newProxy()
	onHost, inPod := c.kubeconfig(via.Config), filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(inPod, nil, 0o600))
	args, err := harness.ShippedArgs(inPod)
	must(t, err)
	command := exec.Command("unshare", slices.Concat(
		[]string{"-rm", "sh", "-c", `mount --bind "$0" "$1" && shift && exec "$@"`, onHost, inPod, string(binary)}, args)...)
	command.Env = binary.Command(c.ctx).Env
	started, err := process.Start(command, t.TempDir())
	must(t, err)
	m := c.adopt(started, via).awaitLog(harness.LogLeading)

	m.proxy = c.newProxy()
	must(t, controlplane.WriteKubeconfig(onHost, m.proxy.Config))
	m.awaitRequest(proxy.All(proxy.Writes, proxy.Resource("configmaps")))

	must(t, controlplane.WriteKubeconfig(onHost+".new", c.newProxy().Config))
	must(t, os.Rename(onHost+".new", onHost))
	m.awaitLog("exiting soon").expectExit(0, m.Wait)
	lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(c.ctx, "node-lifecycle-manager", metav1.GetOptions{})
	must(t, err)
	expectEqual(t, "the Lease's holder", "", ptr.Deref(lease.Spec.HolderIdentity, ""))
}
