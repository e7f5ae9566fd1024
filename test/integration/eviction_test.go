package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// leaveTaintSince makes a node look as an earlier leader left it: not Ready, and tainted since a time.
// A zero time leaves timeAdded out.
func (c *cluster) leaveTaintSince(k *kubelet.Kubelet, timeAdded time.Time) {
	c.t.Helper()
	c.failBeforeStart(k)
	taint := corev1.Taint{Key: notReady, Effect: noExecute}
	if !timeAdded.IsZero() {
		taint.TimeAdded = &metav1.Time{Time: timeAdded}
	}
	c.addTaint(k.Name(), taint)
}

// addOverdueNodes leaves nodes whose pods, NODE-x and NODE-y, came due long ago.
func (c *cluster) addOverdueNodes(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.addOldPod(k.Name()+"-x", k.Name())
		c.addOldPod(k.Name()+"-y", k.Name())
		c.leaveTaintSince(k, time.Now().Add(-time.Hour))
	}
}

func TestEvictionConfirmsThenMarksThenDeletesOnce(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	node.Silence() // A running kubelet would finish the terminating pods.
	c.addPod("pod", "node")
	c.addPod("terminating", "node")
	c.terminatePod("terminating")
	manager := c.startManager(endlessGrace)
	c.awaitAdmitted(node)

	tainted := c.addTaint("node", maintenanceTaint)
	c.expectEviction("pod", tainted, 0)
	nothingHappensFor(quiet)

	liveReads := proxy.All(proxy.Verb("get"), proxy.Resource("nodes"))
	writes := proxy.All(proxy.Writes, proxy.Resource("nodes", "pods", "pods/status"))
	stepsWithout := func(otherPod string) []string {
		var steps []string
		for _, r := range manager.proxy.Requests(proxy.All(sentSince(tainted), proxy.Not(proxy.Name(otherPod)))) {
			if liveReads(r) || writes(r) {
				steps = append(steps, fmt.Sprintf("%s %s %s", r.Verb, r.Resource, r.Name))
			}
		}
		return steps
	}
	expectEqual(t, "the requests for a running pod",
		[]string{"get nodes node", "patch pods/status pod", "delete pods pod"}, stepsWithout("terminating"))
	expectEqual(t, "the requests for a terminating pod",
		[]string{"get nodes node", "patch pods/status terminating"}, stepsWithout("pod"))
}

func TestCountOfALifecycleTaintStartsAtTimeAdded(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 4)
	past := c.addNode("past")
	missing := c.addNode("missing")
	future := c.addNode("future")
	c.addOldPod("past", "past", objects.TolerateDownNode(3608)...)
	c.addOldPod("missing", "missing", objects.TolerateDownNode(4)...)
	c.addOldPod("future", "future", objects.TolerateDownNode(4)...)
	c.leaveTaintSince(missing, time.Time{})
	c.leaveTaintSince(future, time.Now().Add(time.Hour))
	began := time.Now()
	c.leaveTaintSince(past, began.Add(-time.Hour))

	manager := c.startManager()

	c.expectEviction("missing", manager.firstSight(), 4*time.Second)
	c.expectEviction("future", manager.firstSight(), 4*time.Second)
	c.expectEviction("past", began, 8*time.Second)
}

func TestTaintsLeftBeforeAFullDisruptionEvictNothing(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	c.addOverdueNodes(nodes...)
	via := c.newProxy()
	release := via.Hold(nodeWrites)

	c.launchManager(via).awaitRequest(nodeWrites)
	nothingHappensFor(2*renewInterval + quiet)
	release()

	c.nodes.becomes("a-0", hasOnlyTaints(notReady+":NoSchedule"))
	c.pods.never(anyName, objects.Terminating)
}

func TestOverdueEvictionsAreNotPacedAtARateOfZero(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 7)
	c.addOverdueNodes(nodes[:3]...)

	manager := c.startManager("--node-eviction-rate=0")

	for _, at := range c.awaitEmptied(nodes[:3]...) {
		onTime(t, "an emptied node", at, manager.firstSight(), 2*renewInterval)
	}
}

func TestPodEvictionTimeoutStandsInForTheDefaultTolerationsOnly(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	down := c.addNode("down")
	c.addPod("defaults", "down")
	c.addPod("shorter", "down", objects.TolerateDownNode(1)...)
	c.addPod("longer", "down", objects.TolerateDownNode(301)...)
	c.addPod("wildcard", "down", objects.Tolerate("", 300))
	c.addPod("other-taint", "live", objects.Tolerate(maintenance, 300))
	c.startManager("--pod-eviction-timeout=6s")
	c.awaitAdmitted(live, down)
	c.addTaint("live", maintenanceTaint)

	began := time.Now()
	down.SetReady(false)

	c.expectEviction("shorter", began, time.Second)
	c.expectEviction("defaults", began, 6*time.Second)
	nothingHappensFor(time.Second)
	for _, name := range []string{"longer", "wildcard", "other-taint"} {
		c.pods.never(name, objects.Terminating)
	}
}

func TestDeadlinesFollowChangedTolerations(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	down := c.addNode("down")
	c.addPod("shortened", "down", objects.TolerateDownNode(3600)...)
	c.addPod("extended", "down", objects.TolerateDownNode(3)...)
	c.startManager()
	c.awaitAdmitted(live, down)
	began := time.Now()
	down.SetReady(false)
	c.awaitNoExecute(down)

	c.setTolerations("extended", objects.TolerateDownNode(7))
	c.setTolerations("shortened", objects.TolerateDownNode(3))

	c.expectEviction("shortened", began, 3*time.Second)
	c.expectEviction("extended", began, 7*time.Second)
}
