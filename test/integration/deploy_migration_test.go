package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// shippedControllers returns the --controllers of the kubeadm snippet, adjusted as its comment says.
func (c *cluster) shippedControllers() string {
	c.t.Helper()
	var config struct {
		ControllerManager struct {
			ExtraArgs []struct{ Name, Value string }
		}
	}
	must(c.t, yaml.Unmarshal(readManifest(c.t, "kubeadm-config.yaml"), &config))
	arg := config.ControllerManager.ExtraArgs[0]
	if c.serverVersion().LessThan(version.MajorMinor(1, 29)) {
		arg.Value = strings.TrimSuffix(arg.Value, ",-taint-eviction-controller")
	}
	return "--" + arg.Name + "=" + arg.Value
}

// expectNoFight fails the test if controllers that run side by side go on writing to a node once it has settled.
func expectNoFight(node string, controllers ...*controller) {
	controllers[0].c.t.Helper()
	settled := time.Now().Add(quiet)
	nothingHappensFor(quiet + grace)
	writes := proxy.All(proxy.Writes, proxy.Resource("nodes", "nodes/status"), proxy.Name(node), sentSince(settled))
	for _, m := range controllers {
		m.expectNoRequest(writes)
	}
}

func TestMigrationAndRollbackWithANodeDown(t *testing.T) {
	const toleration = 15 * time.Second
	c := newCluster(t)
	c.spoiled = true // All the other controllers write too.
	nodes := c.addNodes("a", 3)
	c.addPod("patient", "a-0", objects.TolerateDownNode(3600)...)
	c.addPod("running-out", "a-0", objects.TolerateDownNode(int64(toleration.Seconds()))...)
	// Only the controller in charge lifts a new node's admission taint.
	expectInCharge := func(phase string) { c.awaitAdmitted(c.addNode(phase)) }
	startBuiltIn := func() *controller {
		return c.startKCM("--controllers=*,bootstrapsigner,tokencleaner").awaitLog(kcmStarted)
	}

	// A node dies under the built-in controller, and then ours joins.
	builtIn := startBuiltIn()
	c.awaitAdmitted(nodes...)
	silence(nodes[0])
	tainted := c.nodes.ever("a-0", objects.HasTaint(unreachable, noExecute))
	added := objects.Taint(tainted.Object, unreachable, noExecute).TimeAdded.Time
	ours := c.startManager()
	expectNoFight("a-0", builtIn, ours)

	// The built-in controller is switched off, and its neighbours run on.
	builtIn.Kill()
	others := c.startKCM(c.shippedControllers())
	expectInCharge("ours-only")
	notBefore(t, "the eviction", c.pods.ever("running-out", objects.Terminating).At, added, toleration)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "others-still-run"}}
	_, err := c.client.CoreV1().Namespaces().Create(c.ctx, namespace, metav1.CreateOptions{})
	must(t, err)
	others.awaitRequest(proxy.All(proxy.Writes, proxy.Resource("serviceaccounts")))
	c.nodes.neverSince(tainted.At, "a-0", objects.Not(objects.HasTaint(unreachable, noExecute)))

	// The built-in controller returns, and gives every node a new grace period.
	others.Kill()
	builtIn = startBuiltIn()
	nothingHappensFor(grace)
	expectNoFight("a-0", builtIn, ours)

	// Ours leaves.
	ours.terminate()
	expectInCharge("built-in-again")
	c.nodes.becomes("a-0", objects.HasTaint(unreachable, noExecute))
	nodes[0].Resume()
	c.nodes.becomes("a-0", objects.Untainted)
	c.pods.never("patient", objects.Terminating)
	c.nodes.never("a-1", objects.Unknown)
	c.nodes.never("a-2", objects.Unknown)
}

func TestBesideKubeControllerManager(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	live := c.addNode("live")
	dead := c.addNode("dead")
	c.addPod("brief", "dead", objects.TolerateDownNode(3)...)
	c.addPod("defaults", "dead")
	kcm := c.startKCM("--controllers=*,-nodelifecycle", "--leader-elect=true")
	eventually(t, "kube-controller-manager's controllers run", func() bool {
		_, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(c.ctx, "default", metav1.GetOptions{})
		return err == nil
	})
	c.nodes.never(anyName, objects.Untainted)
	manager := c.startManager()
	c.awaitAdmitted(live, dead)

	last := dead.Silence()
	c.pods.ever("defaults", objects.PodNotReady)
	c.expectEviction("brief", last.Sent, grace+3*time.Second)
	dead.Resume()
	c.nodes.becomes("dead", objects.Untainted)

	c.pods.never("defaults", objects.Terminating)
	kcm.expectNoRequest(nodeStatusWrites)
	kcm.awaitRequest(proxy.All(electionWrites, proxy.Name("kube-controller-manager"), sentSince(last.Sent), succeeded))
	manager.awaitRequest(proxy.All(electionWrites, proxy.Name(leaderLease), sentSince(last.Sent), succeeded))
}
