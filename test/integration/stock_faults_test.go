package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// Each test in this file is a failure that operators have reported of kube-controller-manager. Scenarios hold the
// general rules, and these hold the examples, on a real API server.

func TestStalledLeaseWatchNeitherMarksTheLivingNorHidesTheDead(t *testing.T) {
	c := newCluster(t)
	live := c.addNodes("a", 20)
	dead := c.addNode("dead")
	manager := c.startManager()
	c.awaitAdmitted(append(live, dead)...)

	stalled := time.Now()
	manager.proxy.Stall(proxy.Resource("leases"))
	nothingHappensFor(grace + time.Second)
	manager.proxy.CutConnections() // The watch that replaces it stalls too.
	nothingHappensFor(grace)
	last := dead.Silence()

	c.expectOnlyDead(dead, last.Sent, grace, live)
	notBefore(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, grace)
	gets := manager.proxy.Count(proxy.All(nodeLeases, proxy.Verb("get"), sentSince(stalled)))
	if gets >= len(live) {
		t.Errorf("%d Leases were read one by one, want lists", gets)
	}
}

func TestAPIServerRestartMarksOnlyTheNodeThatNeverReturns(t *testing.T) {
	const longGrace = 10 * time.Second
	c := newCluster(t)
	live := c.addNodes("a", 3)
	dead := c.addNode("dead")
	manager := c.startManager(noElection, "--node-monitor-grace-period="+longGrace.String())
	c.awaitAdmitted(append(live, dead)...)

	silence(append(live, dead)...)
	c.cp.StopAPIServer()
	nothingHappensFor(longGrace)
	starting, cancel := context.WithTimeout(c.ctx, startupPatience)
	defer cancel()
	restarted := time.Now()
	ready := make(chan error, 1)
	go func() { ready <- c.cp.StartAPIServer(starting) }()
	// An API server answers well before it calls itself ready, and the kubelets' time runs from then.
	must(t, manager.WaitUntil(starting, "get an answer", func() bool {
		return manager.proxy.Count(proxy.All(sentSince(restarted), succeeded)) > 0
	}))
	nothingHappensFor(3 * time.Second)
	each(live, (*kubelet.Kubelet).Resume)
	must(t, <-ready)

	c.expectOnlyDead(dead, time.Now(), longGrace, live)
	manager.awaitLog(harness.LogSightIsBack)
}

func TestStalledNodeWatchDoesNotEvictForATaintThatIsGone(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	c.addPod("canary", "node")
	manager := c.startManager()
	c.awaitAdmitted(node)
	c.addTaint("node", maintenanceTaint)
	c.pods.ever("canary", objects.Terminating)

	manager.proxy.Stall(proxy.Resource("nodes"))
	c.removeTaints("node")
	c.addPod("pod", "node")

	nothingHappensFor(2 * quiet)
	manager.expectNoRequest(proxy.All(proxy.Writes, proxy.Name("pod")))
}

func TestFirstVictimOfAnOutageDoesNotSlipPastTheBrakes(t *testing.T) {
	c := newCluster(t)
	nodes := slices.Concat(c.addNodes("a", 5), c.addNodes("b", 5))
	c.addPodEach(0, nodes...)
	c.startManager()
	c.awaitAdmitted(nodes...)

	silenceInTurn(nodes...)

	for _, k := range nodes {
		c.nodes.ever(k.Name(), objects.HasTaint(unreachable, noSchedule))
	}
	nothingHappensFor(quiet)
	c.nodes.never(anyName, objects.HasNoExecute)
	c.pods.never(anyName, objects.Terminating)
}

func TestPodsAreMarkedWhenANotReadyNodeDies(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	node := c.addNode("node")
	c.addPod("pod", "node")
	c.startManager()
	c.awaitAdmitted(live, node)
	node.SetReady(false)
	c.awaitNoExecute(node)

	last := node.Silence()

	onTime(t, "the mark", c.pods.ever("pod", objects.PodNotReady).At, last.Sent, grace)
}

func TestSuccessorMarksThePodsOfANodeThatAKilledLeaderMadeUnknown(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	c.addPod("pod", "dead")
	first := c.startManager(noElection)
	c.awaitAdmitted(live, dead)
	first.proxy.Hang(podStatusWrites)
	dead.Silence()
	first.awaitRequest(podStatusWrites)
	first.Kill()
	c.pods.never("pod", objects.PodNotReady)

	c.startManager(noElection)

	c.pods.ever("pod", objects.PodNotReady)
	c.nodes.becomes("dead", taintedAs(unreachable))
	c.nodes.never("live", objects.Unknown)
}

func TestRestartDoesNotRestartTheEvictionClock(t *testing.T) {
	const toleration = 11 * time.Second
	c := newCluster(t)
	c.addNodes("a", 2)
	steady := c.addNode("steady")
	swapped := c.addNode("swapped")
	for _, name := range []string{"steady", "swapped"} {
		c.addPod(name, name, objects.TolerateDownNode(int64(toleration.Seconds()))...)
	}
	first := c.startManager(noElection)
	c.awaitAdmitted(steady, swapped)
	began := time.Now()
	setReady(false, steady, swapped)
	c.awaitNoExecute(steady, swapped)
	swapped.Silence()
	c.nodes.becomes("swapped", taintedAs(unreachable))

	sleepUntil(began, 6*time.Second)
	first.Kill()
	c.startManager(noElection)

	c.expectEviction("steady", began, toleration)
	c.expectEviction("swapped", began, toleration)
}

// maxBackoff is the longest wait between two tries of a write.
const maxBackoff = 10 * time.Second

func TestRefusedDeleteIsTriedUntilItLands(t *testing.T) {
	c := newCluster(t)
	c.addPodDueForEviction()
	via := c.newProxy()
	accept := via.Refuse(podDeletes, http.StatusServiceUnavailable)
	manager := c.launchManager(via)
	sleepUntil(manager.awaitRequest(podDeletes).At, 4*time.Second)
	c.pods.never("pod", objects.Terminating)

	accepted := time.Now()
	accept()

	notAfter(t, "the eviction", c.pods.ever("pod", objects.Terminating).At, accepted, maxBackoff)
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

func TestPodThatTakesTheNameOfOneBeingEvictedStays(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]proxy.Match{
		"during the condition": podStatusWrites,
		"during the delete":    podDeletes,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			healthy := c.addNode("healthy")
			tainted := c.addNode("tainted")
			c.addPod("web-0", "tainted")
			manager := c.startManager()
			c.awaitAdmitted(healthy, tainted)
			release := manager.proxy.Hold(write)
			c.addTaint("tainted", maintenanceTaint)
			manager.awaitRequest(write)

			c.removePod("web-0")
			c.addPod("web-0", "healthy")
			release()

			manager.awaitRequest(proxy.All(write, answered))
			nothingHappensFor(quiet)
			c.expectUnharmed("web-0")
		})
	}
}

func TestStandbyActsWithinASecondOfSIGTERM(t *testing.T) {
	c := newCluster(t)
	leader := c.startManager()
	var handovers []time.Duration
	for round := range 3 {
		standby := c.startStandby()
		// Only the successor can lift the new node's admission taint.
		leader.proxy.Refuse(nodeWrites, http.StatusForbidden)
		node := c.addNode(fmt.Sprint("node-", round))
		nothingHappensFor(time.Second)
		standby.expectNoRequest(leaderWrites)

		signalled := time.Now()
		leader.terminate()

		admitted := c.nodes.ever(node.Name(), objects.Untainted)
		handovers = append(handovers, admitted.At.Sub(signalled))
		leader = standby
	}
	// The median decides, because a busy machine may hold up any one round.
	slices.Sort(handovers)
	median := handovers[1]
	slowest := handovers[2]
	if median > time.Second || slowest > time.Second+slack {
		t.Errorf("the handovers took %v, want a second at most", handovers)
	}
}

func TestStandbyFollowsHeartbeatsAllAlong(t *testing.T) {
	const longGrace = 10 * time.Second
	c := newCluster(t)
	live := c.addNode("live")
	dead := c.addNode("dead")
	flags := append(slices.Clone(quickElection), "--node-monitor-grace-period="+longGrace.String())
	leader := c.startManager(flags...)
	c.startStandby(flags...)
	c.awaitAdmitted(live, dead)
	c.awaitHeartbeats(dead, 2)

	last := dead.Silence()
	leader.Kill()

	onTime(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, longGrace)
	c.nodes.never("live", objects.Unknown)
}
