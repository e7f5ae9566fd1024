package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// expectNoNoExecuteNow fails the test if any of the nodes has a NoExecute taint at present.
func (c *cluster) expectNoNoExecuteNow(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		node := c.node(k.Name())
		if objects.HasNoExecute(node) {
			c.t.Errorf("%s has the taints %q, want none with NoExecute", node.Name, taintsOf(node))
		}
	}
}

// startOver removes the nodes' taints by hand, and returns a time before that. Stock may let
// a taint slip before it has judged a zone, so its brakes show only from a second round on.
func (c *cluster) startOver(kubelets ...*kubelet.Kubelet) time.Time {
	c.t.Helper()
	began := time.Now()
	for _, k := range kubelets {
		c.removeTaints(k.Name())
	}
	return began
}

func TestParityEachZoneHasItsOwnRate(t *testing.T) {
	c := newCluster(t)
	a := c.addNodes("a", 7)
	b := c.addNodes("b", 7)
	c.startSubject(slowRate)
	c.awaitAdmitted(slices.Concat(a, b)...)

	began := time.Now()
	setReady(false, slices.Concat(a[:3], b[:3])...)

	inA := c.awaitNoExecute(a[:3]...)
	inB := c.awaitNoExecute(b[:3]...)
	expectPaced(t, "taint in zone a", inA, began, slowInterval)
	expectPaced(t, "taint in zone b", inB, began, slowInterval)
	for _, k := range a[:3] {
		closed := c.nodes.since(began, k.Name(), objects.HasTaint(notReady, noSchedule))
		notAfter(t, "NoSchedule on "+k.Name(), closed.At, began, slack)
	}
}

func TestParitySmallZoneInPartialDisruptionGetsNoTaints(t *testing.T) {
	c := newCluster(t)
	disrupted := c.addNodes("a", 5)
	twoDown := c.addNodes("b", 3)
	belowShare := c.addNodes("c", 6)
	c.failBeforeStart(slices.Concat(disrupted[:3], twoDown[:2], belowShare[:3])...)
	c.startSubject()

	c.awaitNoExecute(slices.Concat(twoDown[:2], belowShare[:3])...)
	nothingHappensFor(2 * monitorPeriod) // Stock judges its zones once in each period, and tells nobody.
	c.startOver(disrupted[:3]...)
	nothingHappensFor(quiet)
	c.expectNoNoExecuteNow(disrupted...)

	recovered := time.Now()
	disrupted[0].SetReady(true)
	c.awaitNoExecuteSince(recovered, disrupted[1:3]...)
}

func TestParityLargeZoneInPartialDisruptionGetsTheSecondaryRate(t *testing.T) {
	c := newCluster(t)
	large := c.addNodes("a", 8)
	small := c.addNodes("b", 7)
	c.failBeforeStart(slices.Concat(large[:3], small[:3])...)
	c.startSubject("--large-cluster-size-threshold=7", "--unhealthy-zone-threshold=0.375",
		"--secondary-node-eviction-rate=0.5")
	c.awaitNoExecute(large[:3]...)

	began := c.startOver(slices.Concat(large[:3], small[:3])...)

	expectPaced(t, "taint", c.awaitNoExecuteSince(began, large[:3]...), began, slowInterval)
	c.expectNoNoExecuteNow(small...)
}

func TestParityOneLostZoneGetsTheNormalRate(t *testing.T) {
	c := newCluster(t)
	lost := c.addNodes("a", 3)
	c.addNodes("b", 1)
	c.failBeforeStart(lost...)

	subject := c.startSubject(slowRate)

	expectPaced(t, "taint", c.awaitNoExecute(lost...), subject.firstSight(), slowInterval)
}

func TestParityExcludedNodesAreNotCountedButAreTainted(t *testing.T) {
	c := newCluster(t)
	// Counted, four unhealthy nodes of five would stop all tainting in this zone.
	nodes := c.addNodes("a", 5)
	c.excludeFromDisruption(nodes[:3]...)
	c.failBeforeStart(nodes[:4]...)

	subject := c.startSubject(slowRate)

	expectPaced(t, "taint", c.awaitNoExecute(nodes[:4]...), subject.firstSight(), slowInterval)
}

func TestParityFullDisruptionLiftsNoExecuteTaints(t *testing.T) {
	c := newCluster(t)
	first := c.addNodes("a", 2)
	last := c.addNodes("b", 1)
	c.addPod("pod", "a-0", objects.TolerateDownNode(5)...)
	c.startSubject()
	c.awaitAdmitted(slices.Concat(first, last)...)
	setReady(false, first...)
	tainted := c.awaitNoExecute(first...)

	setReady(false, last...)
	for _, k := range first {
		c.nodes.becomes(k.Name(), hasOnlyTaints(notReady+":NoSchedule"))
	}
	nothingHappensFor(2 * monitorPeriod) // Stock judges its zones once in each period, and tells nobody.
	c.startOver(last...)
	lifted := time.Now()
	sleepUntil(tainted[1], 5*time.Second+quiet)
	c.nodes.neverSince(lifted, anyName, objects.HasNoExecute)
	c.pods.never("pod", objects.Terminating)

	setReady(true, last...)
	c.nodes.becomes("a-0", taintedAs(notReady))
}

func TestParityLeavingFullDisruptionGivesEveryNodeANewGracePeriod(t *testing.T) {
	const longGrace = 8 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	c.failBeforeStart(nodes...)
	c.startSubject("--node-monitor-grace-period=" + longGrace.String())
	nothingHappensFor(quiet)
	sleepUntil(nodes[0].Silence().Sent, longGrace/2)

	left := time.Now()
	nodes[1].SetReady(true)

	onTime(t, "Unknown", c.nodes.ever("a-0", objects.Unknown).At, left, longGrace)
}
