package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const swapAnnotation = "node-lifecycle-manager.io/taint-swapped-at"

func TestSwapAndRecoveryAreOneWriteEach(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	// At this rate a swap that waited for the zone's turn would never come.
	manager := c.startManager("--node-eviction-rate=0.001")
	c.awaitAdmitted(live, node)
	node.SetReady(false)
	before := c.nodes.becomes("node", taintedAs(notReady))

	last := node.Silence()
	after := c.nodes.ever("node", objects.HasTaint(unreachable, noExecute))

	onTime(t, "the swap", after.At, last.Sent, grace)
	expectEqual(t, "timeAdded", objects.Taint(before.Object, notReady, noExecute).TimeAdded, objects.Taint(after.Object, unreachable, noExecute).TimeAdded)
	swappedAt, err := time.Parse(time.RFC3339, after.Object.Annotations[swapAnnotation])
	must(t, err)
	onTime(t, "the recorded swap", swappedAt, last.Sent, grace-rounding)
	c.nodes.neverSince(before.At, "node", func(node *corev1.Node) bool {
		return objects.HasTaint(notReady, noExecute)(node) == objects.HasTaint(unreachable, noExecute)(node)
	})

	c.nodes.becomes("node", taintedAs(unreachable))
	returned := time.Now()
	node.SetReady(true)
	node.Resume()
	recovered := c.nodes.becomes("node", objects.Untainted)

	c.nodes.neverSince(returned, "node", func(node *corev1.Node) bool { return len(node.Spec.Taints) == 1 })
	expectEqual(t, "the annotation after recovery", "", recovered.Object.Annotations[swapAnnotation])
	time.Sleep(quiet)
	expectEqual(t, "writes for the recovery", 1, manager.proxy.Count(proxy.All(nodeWrites, sentSince(returned), succeeded)))
}

func TestStartKeepsTheTaintsOfNodesThatAreStillDown(t *testing.T) {
	c := newCluster(t)
	live, dead, unready := c.addNode("live"), c.addNode("dead"), c.addNode("unready")
	first := c.startManager()
	c.awaitAdmitted(live, dead, unready)
	dead.Silence()
	unready.SetReady(false)
	c.nodes.becomes("dead", taintedAs(unreachable))
	c.nodes.becomes("unready", taintedAs(notReady))
	first.terminate()

	second := c.startManager()
	time.Sleep(grace + quiet)

	second.expectNoRequest(proxy.All(proxy.Writes, proxy.Resource("nodes", "nodes/status")))
}

func TestTaintAddedDuringOurWriteSurvives(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	manager := c.startManager()
	c.awaitAdmitted(live, node)
	began := time.Now()
	release := manager.proxy.Hold(nodeWrites)
	node.SetReady(false)
	manager.awaitRequest(proxy.All(nodeWrites, sentSince(began)))

	c.addTaint("node", corev1.Taint{Key: maintenance, Effect: noSchedule})
	release()

	c.nodes.becomes("node", hasOnlyTaints(maintenance+":NoSchedule", notReady+":NoSchedule", notReady+":NoExecute"))
	manager.awaitRequest(func(r proxy.Request) bool { return nodeWrites(r) && r.Status == http.StatusConflict })
}

func TestWritesCarryOurName(t *testing.T) {
	const name = "node-lifecycle-manager"
	c := newCluster(t)
	c.addNode("live")
	c.addNode("dead").Silence()
	c.addPod("pod", "dead", objects.TolerateDownNode(1)...)
	manager := c.startManager()
	pod := c.pods.ever("pod", objects.Terminating).Object

	manager.expectNoRequest(func(r proxy.Request) bool {
		product, _, _ := strings.Cut(r.UserAgent, "/")
		return product != name
	})
	for what, entries := range map[string][]metav1.ManagedFieldsEntry{"node": c.node("dead").ManagedFields, "pod": pod.ManagedFields} {
		var managers []string
		for _, entry := range entries {
			managers = append(managers, entry.Manager)
		}
		if !slices.Contains(managers, name) {
			t.Errorf("the %s's field managers are %v, want %s among them", what, managers, name)
		}
	}
}
