package integration

import (
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// silenceInTurn spreads the last heartbeats of kubelets over most of one renewal interval.
func silenceInTurn(kubelets ...*kubelet.Kubelet) {
	for _, k := range kubelets {
		k.SetRenewInterval(renewInterval)
		time.AfterFunc(renewInterval/2, func() { k.Silence() })
		time.Sleep(renewInterval * 8 / 10 / time.Duration(len(kubelets)))
	}
}

// expectBraked waits until silent nodes are found, and fails the test if that cost any pod or brought a NoExecute taint.
func (c *cluster) expectBraked(silent ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range silent {
		c.nodes.ever(k.Name(), objects.HasTaint(unreachable, noSchedule))
	}
	time.Sleep(quiet)
	c.nodes.never(anyName, objects.HasNoExecute)
	c.pods.never(anyName, objects.Terminating)
}

func TestFirstVictimOfAnOutageDoesNotSlipPastTheBrakes(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct {
		zones, silentPerZone int
		grace                string
	}{
		"all kubelets":              {zones: 2, silentPerZone: 5, grace: "4s"},
		"all kubelets, short grace": {zones: 1, silentPerZone: 5, grace: "2s"},
		"most of a small zone":      {zones: 1, silentPerZone: 4, grace: "4s"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			var victims []*kubelet.Kubelet
			for _, zone := range []string{"a", "b"}[:scenario.zones] {
				victims = append(victims, c.addNodes(zone, 5)[:scenario.silentPerZone]...)
			}
			c.addPodEach(0, victims...)
			c.startManager("--node-monitor-grace-period=" + scenario.grace)
			c.awaitAdmitted(victims...)

			silenceInTurn(victims...)

			c.expectBraked(victims...)
		})
	}
}

func TestLateNodesHoldBackNewTaintsButLiftNone(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	early, held, late := nodes[0], nodes[1], nodes[2:]
	c.startManager("--node-monitor-grace-period=1m")
	c.awaitAdmitted(nodes...)
	early.SetReady(false)
	tainted := c.awaitNoExecute(early)[0]

	// If these counted as down, no node would be Ready and all NoExecute taints would come off.
	silence(late...)
	time.Sleep(3 * renewInterval)
	held.SetReady(false)
	time.Sleep(quiet)
	c.expectNoNoExecute(held)
	c.nodes.neverSince(tainted, early.Name(), objects.Not(objects.HasNoExecute))

	each(late, (*kubelet.Kubelet).Resume)
	c.awaitNoExecute(held)
}

func TestNodesWithoutALeaseAreNotLate(t *testing.T) {
	c := newCluster(t)
	down := c.addNode("down")
	for _, name := range []string{"one", "two", "three"} {
		c.createNode(objects.Node(name, "a"))
	}
	c.startManager("--node-monitor-grace-period=1m")
	time.Sleep(3 * renewInterval)

	began := time.Now()
	down.SetReady(false)

	onTime(t, "the taint", c.awaitNoExecute(down)[0], began, 0)
}

func TestFailedTaintWritesDoNotPileUpIntoABurst(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 7)
	manager := c.startManager(slowRate)
	c.awaitAdmitted(nodes...)
	accept := manager.proxy.Refuse(nodeWrites, http.StatusInternalServerError)
	setReady(false, nodes[:3]...)
	time.Sleep(3 * slowInterval)

	accepted := time.Now()
	accept()

	times := c.awaitNoExecute(nodes[:3]...)
	// Backoff decides when the first one lands, so count from the first write that succeeded.
	expectSpaced(t, "taint", times, manager.awaitRequest(proxy.All(nodeWrites, sentSince(accepted), succeeded)).At, slowInterval)
}

func TestNewLeaderSpacesItsFirstTaintFromTheZonesNewest(t *testing.T) {
	const rate, interval = "--node-eviction-rate=0.2", 5 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	leader := c.startManager(rate)
	c.startStandby(rate)
	c.awaitAdmitted(nodes...)
	began := time.Now()
	nodes[0].SetReady(false)
	c.awaitNoExecute(nodes[0])

	leader.terminate()
	nodes[1].SetReady(false)

	notBefore(t, "the second taint", c.awaitNoExecute(nodes[1])[0], began, interval)
}

func TestTaintingResumesAfterAFullDisruptionAtARateOfOne(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.startManager("--node-eviction-rate=1")
	c.awaitAdmitted(nodes...)
	nodes[0].SetReady(false)
	c.awaitNoExecute(nodes[0])
	setReady(false, nodes...)
	for _, k := range nodes {
		c.nodes.becomes(k.Name(), hasOnlyTaints(notReady+":NoSchedule"))
	}

	recovered := time.Now()
	nodes[0].SetReady(true)

	// The nodes that are still down get a new grace period first.
	expectPaced(t, "taint", c.awaitNoExecuteSince(recovered, nodes[1:]...), recovered.Add(grace), time.Second)
}

func TestRateOfZeroMeansNoNoExecuteTaints(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.startManager("--node-eviction-rate=0")
	c.awaitAdmitted(nodes...)

	nodes[0].SetReady(false)

	c.nodes.becomes("a-0", objects.HasTaint(notReady, noSchedule))
	time.Sleep(quiet)
	c.expectNoNoExecute(nodes...)
}

func TestNodeThatChangesZoneWhileQueuedFollowsItsNewZone(t *testing.T) {
	c := newCluster(t)
	slow, disrupted, idle := c.addNodes("slow", 8), c.addNodes("disrupted", 4), c.addNodes("idle", 2)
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

func TestSilenceOfAllNodesEvictsNothingThoughAllAreExcluded(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 4)
	c.excludeFromDisruption(nodes...)
	c.addPodEach(0, nodes...)
	c.startManager()
	c.awaitAdmitted(nodes...)

	silenceInTurn(nodes...)

	c.expectBraked(nodes...)
}

func TestZoneThatReturnsLaterFromATotalOutageKeepsItsPods(t *testing.T) {
	const longGrace = 8 * time.Second
	c := newCluster(t)
	first, second := c.addNodes("a", 2), c.addNodes("b", 3)
	all, returns := slices.Concat(first, second), second[1:]
	c.addPodEach(0, second...)
	c.startManager("--node-monitor-grace-period=" + longGrace.String())
	c.awaitAdmitted(all...)
	silence(all...)
	c.expectBraked(all...)

	left := time.Now()
	each(first, (*kubelet.Kubelet).Resume)
	sleepUntil(left, longGrace/2)
	each(returns, (*kubelet.Kubelet).Resume)

	c.expectEviction("b-0", left, longGrace)
	c.expectNoNoExecute(slices.Concat(first, returns)...)
	for _, k := range returns {
		c.pods.never(k.Name(), objects.Terminating)
	}
}
