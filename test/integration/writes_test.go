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
	live := c.addNode("live")
	node := c.addNode("node")
	// At this rate a swap that waited for the zone's turn would never come.
	manager := c.startManager("--node-eviction-rate=0.001")
	c.awaitAdmitted(live, node)
	node.SetReady(false)
	before := c.nodes.becomes("node", taintedAs(notReady))

	last := node.Silence()
	after := c.nodes.ever("node", objects.HasTaint(unreachable, noExecute))

	onTime(t, "the swap", after.At, last.Sent, grace)
	oldTaint := objects.Taint(before.Object, notReady, noExecute)
	newTaint := objects.Taint(after.Object, unreachable, noExecute)
	expectEqual(t, "timeAdded after the swap", oldTaint.TimeAdded, newTaint.TimeAdded)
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
	nothingHappensFor(quiet)
	landed := proxy.All(nodeWrites, sentSince(returned), succeeded)
	expectEqual(t, "writes for the recovery", 1, manager.proxy.Count(landed))
}

func TestTaintAddedDuringOurWriteSurvives(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	node := c.addNode("node")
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
	for _, object := range []metav1.Object{c.node("dead"), pod} {
		var managers []string
		for _, entry := range object.GetManagedFields() {
			managers = append(managers, entry.Manager)
		}
		if !slices.Contains(managers, name) {
			t.Errorf("the field managers of %s are %q, want %s among them", object.GetName(), managers, name)
		}
	}
}

func TestStatusPostedMeanwhileIsNotOverwritten(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	node := c.addNode("node")
	manager := c.startManager()
	c.awaitAdmitted(live, node)
	release := manager.proxy.Hold(nodeStatusWrites)
	node.Silence()
	manager.awaitRequest(nodeStatusWrites)

	node.ResumeNotReady()
	c.nodes.becomes("node", objects.HasCondition(corev1.NodeReady, corev1.ConditionFalse))
	release()

	manager.awaitRequest(proxy.All(nodeStatusWrites, answered))
	nothingHappensFor(quiet)
	c.nodes.never("node", objects.Unknown)
}

func TestHealthyClusterGetsNoWrites(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPod("pod", "a-0")
	manager := c.startManager()
	c.awaitAdmitted(nodes...)
	for _, k := range nodes {
		c.events.ever(anyName, eventAbout(k.Name(), "RegisteredNode"))
	}

	settled := time.Now()
	nothingHappensFor(grace + quiet)

	manager.expectNoRequest(proxy.All(leaderWrites, sentSince(settled), proxy.Not(proxy.Resource("configmaps"))))
	manager.expectNoRequest(proxy.All(proxy.Verb("list"), sentSince(settled), proxy.Resource("pods")))
}

func TestNodeThatTakesTheNameOfADeadOneStartsAfresh(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	old := c.addNode("node")
	manager := c.startManager()
	c.awaitAdmitted(live, old)
	release := manager.proxy.Hold(nodeStatusWrites)
	old.Stop()
	manager.awaitRequest(nodeStatusWrites)

	c.deleteNode("node")
	created := time.Now()
	c.createNode(objects.Node("node", "a"))
	release()

	onTime(t, "Unknown", c.nodes.ever("node", objects.Unknown).At, created, grace)
}
