package integration

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// rotating is a manager whose kubeconfig a test replaces. Each kubeconfig leads through a proxy of its
// own, which shows who uses it and can let it expire.
type rotating struct {
	*controller
	path string
	port portClient
}

func (c *cluster) startRotating() *rotating {
	c.t.Helper()
	via := c.newProxyAs(c.identityOf("system:kube-controller-manager"))
	r := &rotating{path: c.kubeconfig(via.Config), port: c.newPortClient()}
	r.controller = c.launchManager(via, "--kubeconfig="+r.path, r.port.flag())
	r.port.await("/readyz", http.StatusOK)
	return r
}

func (r *rotating) starts() int { return strings.Count(r.Logs(), `"Starting" version=`) }

// rotateInPlace rewrites the kubeconfig, and waits until the manager works with the new one.
func (r *rotating) rotateInPlace() {
	r.c.t.Helper()
	r.rotate(func(config *rest.Config) {
		must(r.c.t, controlplane.WriteKubeconfig(r.path, config))
	})
}

// rotateByRename puts a new file in the kubeconfig's place, and waits until the manager works with it.
func (r *rotating) rotateByRename() {
	r.c.t.Helper()
	r.rotate(func(config *rest.Config) {
		must(r.c.t, controlplane.WriteKubeconfig(r.path+".new", config))
		must(r.c.t, os.Rename(r.path+".new", r.path))
	})
}

func (r *rotating) rotate(save func(*rest.Config)) {
	t := r.c.t
	t.Helper()
	starts := r.starts()
	old := r.proxy
	r.proxy = r.c.newProxy()
	save(r.proxy.Config)
	must(t, r.WaitUntil(patiently(t), "start again", func() bool { return r.starts() > starts }))
	old.Refuse(proxy.Everything, http.StatusUnauthorized)
	old.CutConnections()
	r.port.await("/readyz", http.StatusOK)
	r.port.withToken(r.c.cp.TokenFor("prometheus", monitoringGroup)).await("/metrics", http.StatusOK)
}

func TestRotationUnderARunningPair(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	first := c.startRotating()
	first.awaitLog(harness.LogLeading)
	second := c.startRotating()
	c.awaitAdmitted(nodes...)

	second.rotateByRename()
	began := time.Now()
	first.rotateInPlace()
	second.awaitLog(harness.LogLeading)
	// This is far less than the Lease's 15 s, so the Lease was handed over and not left to run out.
	notAfter(t, "the handover", c.electionLease().Spec.AcquireTime.Time, began, 2*time.Second+slack)
	silence(nodes[0])
	c.nodes.ever("a-0", objects.HasTaint(unreachable, noExecute))

	first.rotateByRename()
	second.rotateInPlace()
	silence(nodes[1])
	c.nodes.ever("a-1", objects.HasTaint(unreachable, noExecute))
	c.nodes.never("a-2", objects.Unknown)
	c.nodes.never("a-3", objects.Unknown)
	first.terminate()
	second.terminate()
}

func TestABrokenKubeconfigIsWaitedOut(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	m := c.startRotating()
	content, err := os.ReadFile(m.path)
	must(t, err)
	must(t, os.WriteFile(m.path, content[:len(content)/2], 0o600))
	m.awaitLog("not usable")

	silence(nodes[0])
	c.nodes.ever("a-0", objects.Unknown)
	expectEqual(t, "starts", 1, m.starts())
	m.rotateInPlace()
}

func TestRotationOfAMountedKubeconfig(t *testing.T) {
	output, err := exec.Command("unshare", "-rm", "true").CombinedOutput()
	if err != nil {
		t.Skipf("no mount namespace: %v: %s", err, output)
	}
	c := newCluster(t)
	via := c.newProxy()
	onHost := c.kubeconfig(via.Config)
	inPod := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(inPod, nil, 0o600))
	args, err := harness.ShippedArgs(inPod)
	must(t, err)
	const mountAndRun = `mount --bind "$0" "$1" && shift && exec "$@"`
	wrapper := []string{"-rm", "sh", "-c", mountAndRun, onHost, inPod, string(binary)}
	command := exec.Command("unshare", slices.Concat(wrapper, args)...)
	command.Env = binary.Command(c.ctx).Env
	m := c.startProcess(command, via).awaitLog(harness.LogLeading)

	// A file that is rewritten in place shows through the mount.
	m.proxy = c.newProxy()
	must(t, controlplane.WriteKubeconfig(onHost, m.proxy.Config))
	m.awaitRequest(proxy.All(proxy.Writes, proxy.Resource("configmaps")))

	// A file that is replaced does not, so the manager exits to get a new mount.
	must(t, controlplane.WriteKubeconfig(onHost+".new", c.newProxy().Config))
	must(t, os.Rename(onHost+".new", onHost))
	m.awaitLog("exiting soon").expectExit(0, m.Wait)
	expectEqual(t, "the Lease's holder", "", c.leaseHolder())
}
