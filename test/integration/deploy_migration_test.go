package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// shippedControllers returns the --controllers of the kubeadm snippet, adjusted as its comment says.
func (c *cluster) shippedControllers() string {
	c.t.Helper()
	manifest, err := harness.ReadManifest("kubeadm-config.yaml")
	must(c.t, err)
	var config struct {
		ControllerManager struct {
			ExtraArgs []struct{ Name, Value string }
		}
	}
	must(c.t, yaml.Unmarshal(manifest, &config))
	arg := config.ControllerManager.ExtraArgs[0]
	if c.serverVersion().LessThan(version.MajorMinor(1, 29)) {
		arg.Value = strings.TrimSuffix(arg.Value, ",-taint-eviction-controller")
	}
	return "--" + arg.Name + "=" + arg.Value
}

func TestMigrationAndRollbackWithANodeDown(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true // by all the other controllers
	nodes := c.addNodes("a", 3)
	c.addPod("patient", "a-0", objects.TolerateDownNode(3600)...)
	const toleration = 15 * time.Second
	c.addPod("running-out", "a-0", objects.TolerateDownNode(int64(toleration.Seconds()))...)
	// Only the controller in charge lifts a new node's admission taint.
	expectInCharge := func(phase string) { c.awaitAdmitted(c.addNode(phase)) }
	startBuiltIn := func() *controller {
		return c.startKCM("--controllers=*,bootstrapsigner,tokencleaner").awaitLog("Starting node controller")
	}
	expectPeace := func(controllers ...*controller) {
		t.Helper()
		nodeWrites := func() (count int) {
			for _, m := range controllers {
				count += m.proxy.Count(proxy.All(proxy.Writes, proxy.Resource("nodes", "nodes/status"), proxy.Name("a-0")))
			}
			return count
		}
		time.Sleep(quiet)
		before := nodeWrites()
		time.Sleep(grace)
		expectEqual(t, "writes to the dead node with both on", before, nodeWrites())
	}

	builtIn := startBuiltIn()
	c.awaitAdmitted(nodes...)
	silence(nodes[0])
	tainted := c.nodes.ever("a-0", objects.HasTaint(unreachable, noExecute))
	added := objects.Taint(tainted.Object, unreachable, noExecute).TimeAdded.Time

	ours := c.startManager()
	expectPeace(builtIn, ours)

	builtIn.Kill()
	others := c.startKCM(c.shippedControllers())
	expectInCharge("ours-only")
	notBefore(t, "the eviction", c.pods.ever("running-out", objects.Terminating).At, added, toleration)
	_, err := c.client.CoreV1().Namespaces().Create(c.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "others-still-run"}}, metav1.CreateOptions{})
	must(t, err)
	others.awaitRequest(proxy.All(proxy.Writes, proxy.Resource("serviceaccounts")))
	c.nodes.neverSince(tainted.At, "a-0", objects.Not(objects.HasTaint(unreachable, noExecute)))

	others.Kill()
	builtIn = startBuiltIn()
	time.Sleep(grace) // The built-in controller gives every node a new grace period.
	expectPeace(builtIn, ours)

	ours.terminate()
	expectInCharge("built-in-again")
	c.nodes.becomes("a-0", objects.HasTaint(unreachable, noExecute))
	nodes[0].Resume()
	c.nodes.becomes("a-0", objects.Untainted)
	c.pods.never("patient", objects.Terminating)
	c.nodes.never("a-1", objects.Unknown)
	c.nodes.never("a-2", objects.Unknown)
}
