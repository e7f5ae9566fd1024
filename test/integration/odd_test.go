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
		// A zone each, so that no brake applies.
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
	live, down := c.addNode("live"), c.addNode("down")
	// Each of these overflows a time.Duration in its own way.
	spared := map[string]int64{"largest": math.MaxInt64, "wraps-negative": math.MaxInt64/int64(time.Second) + 1, "wraps-to-zero": 1 << 55}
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
	time.Sleep(quiet)
	for _, name := range append(slices.Collect(maps.Keys(spared)), "on-no-such-node", "unscheduled") {
		c.expectUnharmed(name)
	}

	ghost := objects.Node("ghost", "a")
	ghost.Spec.Taints = []corev1.Taint{maintenanceTaint}
	appeared := time.Now()
	c.register(ghost)
	c.expectEviction("on-no-such-node", appeared, 0)
}

func TestPodsOfADeletedNodeAreLeftToTheGarbageCollector(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	c.addPod("pod", "node", objects.TolerateDownNode(3)...)
	c.startManager()
	c.awaitAdmitted(live, node)
	node.SetReady(false)
	tainted := c.awaitNoExecute(node)[0]

	node.Stop()
	must(t, c.client.CoreV1().Nodes().Delete(c.ctx, "node", metav1.DeleteOptions{}))

	sleepUntil(tainted, grace+quiet)
	c.expectUnharmed("pod")
}
