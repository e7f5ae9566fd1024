package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// A rate slow enough to tell from no limit on a busy machine.
const (
	slowRate     = "--node-eviction-rate=0.5"
	slowInterval = 2 * time.Second
)

// awaitNoExecute returns when each node first had a NoExecute taint, earliest first.
func (c *cluster) awaitNoExecute(kubelets ...*kubelet.Kubelet) []time.Time {
	c.t.Helper()
	return c.awaitNoExecuteSince(time.Time{}, kubelets...)
}

func (c *cluster) awaitNoExecuteSince(since time.Time, kubelets ...*kubelet.Kubelet) []time.Time {
	c.t.Helper()
	var times []time.Time
	for _, k := range kubelets {
		times = append(times, c.nodes.since(since, k.Name(), objects.HasNoExecute).At)
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// expectNoNoExecute fails the test if any of the nodes has ever had a NoExecute taint.
func (c *cluster) expectNoNoExecute(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.nodes.never(k.Name(), objects.HasNoExecute)
	}
}

func (c *cluster) expectNoNoExecuteNow(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		if node := c.node(k.Name()); objects.HasNoExecute(node) {
			c.t.Errorf("%s has the taints %v, want none with NoExecute", node.Name, node.Spec.Taints)
		}
	}
}

// failBeforeStart makes nodes not Ready while no controller runs, so that it finds them all at once.
func (c *cluster) failBeforeStart(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	setReady(false, kubelets...)
	for _, k := range kubelets {
		c.nodes.becomes(k.Name(), objects.HasCondition(corev1.NodeReady, corev1.ConditionFalse))
	}
}

// excludeFromDisruption leaves nodes out of their zones' counts.
func (c *cluster) excludeFromDisruption(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.updateNode(k.Name(), func(node *corev1.Node) { node.Labels["node.kubernetes.io/exclude-disruption"] = "" })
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

// firstSight is a time just before the controller saw the cluster's nodes.
func (m *controller) firstSight() time.Time {
	m.c.t.Helper()
	return m.awaitRequest(proxy.Resource("nodes")).At
}

// expectSpaced fails the test unless sorted times keep to one an interval, with no burst, from a time on.
func expectSpaced(t *testing.T, what string, times []time.Time, from time.Time, interval time.Duration) {
	t.Helper()
	for i, at := range times {
		notBefore(t, fmt.Sprintf("%s %d", what, i+1), at, from, time.Duration(i)*interval)
	}
}

// expectPaced is expectSpaced, and also fails the test if the times are slower than that.
func expectPaced(t *testing.T, what string, times []time.Time, from time.Time, interval time.Duration) {
	t.Helper()
	expectSpaced(t, what, times, from, interval)
	notAfter(t, "the last "+what, times[len(times)-1], from, time.Duration(len(times))*interval+slack)
}

func TestParityEachZoneHasItsOwnRate(t *testing.T) {
	c := newCluster(t)
	a, b := c.addNodes("a", 7), c.addNodes("b", 7)
	c.startSubject(slowRate)
	c.awaitAdmitted(slices.Concat(a, b)...)

	began := time.Now()
	setReady(false, slices.Concat(a[:3], b[:3])...)

	inA, inB := c.awaitNoExecute(a[:3]...), c.awaitNoExecute(b[:3]...)
	expectPaced(t, "taint in zone a", inA, began, slowInterval)
	expectPaced(t, "taint in zone b", inB, began, slowInterval)
	for _, k := range a[:3] {
		notAfter(t, "NoSchedule", c.nodes.since(began, k.Name(), objects.HasTaint(notReady, noSchedule)).At, began, slack)
	}
}

func TestParitySmallZoneInPartialDisruptionGetsNoTaints(t *testing.T) {
	c := newCluster(t)
	disrupted, twoDown, belowShare := c.addNodes("a", 5), c.addNodes("b", 3), c.addNodes("c", 6)
	c.failBeforeStart(slices.Concat(disrupted[:3], twoDown[:2], belowShare[:3])...)
	c.startSubject()

	c.awaitNoExecute(slices.Concat(twoDown[:2], belowShare[:3])...)
	time.Sleep(2 * monitorPeriod)
	c.startOver(disrupted[:3]...)
	time.Sleep(quiet)
	c.expectNoNoExecuteNow(disrupted...)

	recovered := time.Now()
	disrupted[0].SetReady(true)
	c.awaitNoExecuteSince(recovered, disrupted[1:3]...)
}

func TestParityLargeZoneInPartialDisruptionGetsTheSecondaryRate(t *testing.T) {
	c := newCluster(t)
	large, small := c.addNodes("a", 8), c.addNodes("b", 7)
	c.failBeforeStart(slices.Concat(large[:3], small[:3])...)
	c.startSubject("--large-cluster-size-threshold=7", "--unhealthy-zone-threshold=0.375", "--secondary-node-eviction-rate=0.5")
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
	first, last := c.addNodes("a", 2), c.addNodes("b", 1)
	c.addPod("pod", "a-0", objects.TolerateDownNode(5)...)
	c.startSubject()
	c.awaitAdmitted(slices.Concat(first, last)...)
	setReady(false, first...)
	tainted := c.awaitNoExecute(first...)

	setReady(false, last...)
	for _, k := range first {
		c.nodes.becomes(k.Name(), hasOnlyTaints(notReady+":NoSchedule"))
	}
	time.Sleep(2 * monitorPeriod)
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
	time.Sleep(quiet)
	sleepUntil(nodes[0].Silence().Sent, longGrace/2)

	left := time.Now()
	nodes[1].SetReady(true)

	onTime(t, "Unknown", c.nodes.ever("a-0", objects.Unknown).At, left, longGrace)
}
