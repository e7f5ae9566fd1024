package integration

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestOddLeasesAndNodesAreJudgedLikeAnyOther(t *testing.T) {
	c := newCluster(t)
	live := c.addNodes("a", 1)
	c.startManager("--node-startup-grace-period=" + grace.String())
	now := new(metav1.NowMicro())
	leases := map[string]coordinationv1.LeaseSpec{
		"empty-lease":   {},
		"no-renew-time": {LeaseDurationSeconds: new(int32(4))},
		"no-duration":   {RenewTime: now},
		"huge-duration": {RenewTime: now, LeaseDurationSeconds: new(int32(math.MaxInt32))},
		"far-future":    {RenewTime: new(metav1.NewMicroTime(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))},
	}
	oddStatus := objects.Node("odd-status", "odd-status")
	oddStatus.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "Maybe"}, {Type: "\x1b[2J"}}

	began := time.Now()
	c.writeLease("no-such-node", began)
	c.createNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bare"}})
	c.createNode(oddStatus)
	names := []string{"bare", "odd-status"}
	for name, spec := range leases {
		// Each node has a zone of its own, so that no brake applies.
		c.createNode(objects.Node(name, name))
		c.writeLeaseSpec(name, spec)
		names = append(names, name)
	}

	for _, name := range names {
		notBefore(t, name+" Unknown", c.nodes.ever(name, objects.Unknown).At, began, grace-rounding)
		c.nodes.becomes(name, taintedAs(unreachable))
	}
	c.nodes.never(live[0].Name(), objects.Unknown)
}

func TestOddPodsAndTolerations(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	down := c.addNode("down")
	// Each of these overflows a time.Duration in its own way.
	spared := map[string]int64{
		"largest":        math.MaxInt64,
		"wraps-negative": math.MaxInt64/int64(time.Second) + 1,
		"wraps-to-zero":  1 << 55,
	}
	for name, seconds := range spared {
		c.addPod(name, "down", objects.TolerateDownNode(seconds)...)
	}
	c.addPod("smallest", "down", objects.TolerateDownNode(math.MinInt64)...)
	c.addPod("on-no-such-node", "ghost")
	c.addPod("unscheduled", "")
	bare := objects.Pod("no-status", "down", objects.TolerateDownNode(0)...)
	bare.Status = corev1.PodStatus{}
	c.createPod(bare)
	c.updateNode("down", func(node *corev1.Node) { node.Annotations = map[string]string{swapAnnotation: "not a time"} })
	c.startManager()
	c.awaitAdmitted(live, down)

	began := time.Now()
	down.SetReady(false)

	c.expectEviction("smallest", began, 0)
	c.expectEviction("no-status", began, 0)
	nothingHappensFor(quiet)
	for _, name := range append(slices.Collect(maps.Keys(spared)), "on-no-such-node", "unscheduled") {
		c.expectUnharmed(name)
	}

	ghost := objects.Node("ghost", "a")
	ghost.Spec.Taints = []corev1.Taint{maintenanceTaint}
	appeared := time.Now()
	c.register(ghost)
	c.expectEviction("on-no-such-node", appeared, 0)
}

func TestFirstSightOfALeaseIsAHeartbeat(t *testing.T) {
	c := newCluster(t)
	c.addNode("live")
	c.startManager()
	c.createNode(objects.Node("node", "a"))
	nothingHappensFor(grace / 2)

	created := time.Now()
	c.writeLease("node", created.Add(-time.Hour))

	onTime(t, "Unknown", c.nodes.ever("node", objects.Unknown).At, created, grace)
}

func TestNodesWithoutALeaseAreNotLate(t *testing.T) {
	c := newCluster(t)
	down := c.addNode("down")
	for _, name := range []string{"one", "two", "three"} {
		c.createNode(objects.Node(name, "a"))
	}
	c.startManager("--node-monitor-grace-period=1m")
	nothingHappensFor(3 * renewInterval)

	began := time.Now()
	down.SetReady(false)

	onTime(t, "the taint", c.awaitNoExecute(down)[0], began, 0)
}

func TestNodeThatChangesZoneWhileQueuedFollowsItsNewZone(t *testing.T) {
	c := newCluster(t)
	slow := c.addNodes("slow", 8)
	disrupted := c.addNodes("disrupted", 4)
	idle := c.addNodes("idle", 2)
	c.failBeforeStart(disrupted[:3]...)
	c.startManager("--node-eviction-rate=0.25")
	c.awaitAdmitted(slices.Concat(slow, idle)...)
	slow[0].SetReady(false)
	first := c.awaitNoExecute(slow[0])[0]
	setReady(false, slow[1:3]...)
	moveTo := func(k *kubelet.Kubelet, zone string) time.Time {
		c.nodes.becomes(k.Name(), objects.HasTaint(notReady, noSchedule))
		return c.updateNode(k.Name(), func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = zone })
	}

	moveTo(slow[1], "disrupted")
	moved := moveTo(slow[2], "idle")

	onTime(t, "the taint in the idle zone", c.awaitNoExecute(slow[2])[0], moved, 0)
	sleepUntil(first, 4*time.Second+quiet)
	c.expectNoNoExecute(slow[1])
	c.expectNoNoExecute(disrupted...)
}
