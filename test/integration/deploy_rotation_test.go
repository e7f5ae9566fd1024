package integration

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	kubeadmUser, err := c.cp.ConfigFor("system:kube-controller-manager")
	must(c.t, err)
	via := c.newProxyAs(kubeadmUser)
	r := &rotating{path: c.kubeconfig(via.Config), port: c.newPortClient()}
	r.controller = c.launchManager(via, "--kubeconfig="+r.path, r.port.flag())
	r.port.await("/readyz", http.StatusOK)
	return r
}

func (r *rotating) starts() int { return strings.Count(r.Logs(), `"Starting" version=`) }

func (r *rotating) rotate(byRename bool) {
	t := r.c.t
	t.Helper()
	starts := r.starts()
	old, renewed := r.proxy, r.c.newProxy()
	if byRename {
		must(t, controlplane.WriteKubeconfig(r.path+".new", renewed.Config))
		must(t, os.Rename(r.path+".new", r.path))
	} else {
		must(t, controlplane.WriteKubeconfig(r.path, renewed.Config))
	}
	r.proxy = renewed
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

	second.rotate(true)
	began := time.Now()
	first.rotate(false)
	second.awaitLog(harness.LogLeading)
	lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(c.ctx, "node-lifecycle-manager", metav1.GetOptions{})
	must(t, err)
	// Far less than the Lease's 15 s: it was handed over, not left to run out.
	notAfter(t, "the handover", lease.Spec.AcquireTime.Time, began, 2*time.Second+slack)
	silence(nodes[0])
	c.nodes.ever("a-0", objects.HasTaint(unreachable, noExecute))

	first.rotate(true)
	second.rotate(false)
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
	m.rotate(false)
}
