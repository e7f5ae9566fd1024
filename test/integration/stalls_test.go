package integration

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestStalledLeaseWatchNeitherMarksTheLivingNorHidesTheDead(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 20), c.addNode("dead")
	manager := c.startManager()
	c.awaitAdmitted(append(live, dead)...)

	stalled := time.Now()
	manager.proxy.Stall(proxy.Resource("leases"))
	time.Sleep(grace + time.Second)
	manager.proxy.CutConnections() // The watch that replaces it stalls too.
	time.Sleep(grace)
	last := dead.Silence()

	c.expectOnlyDead(dead, last.Sent, grace, live)
	notBefore(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, grace)
	if gets := manager.proxy.Count(proxy.All(nodeLeases, proxy.Verb("get"), sentSince(stalled))); gets >= len(live) {
		t.Errorf("%d Leases were read one by one, want lists", gets)
	}
}

func TestStalledNodeWatchNeitherMarksTheLivingNorHidesTheDead(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	live[0].SetStatusOnly(true)
	manager := c.startManager()
	c.awaitAdmitted(append(live, dead)...)

	manager.proxy.Stall(proxy.Resource("nodes"))
	time.Sleep(grace + time.Second)
	last := dead.Silence()

	c.expectOnlyDead(dead, last.Sent, grace, live)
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

	time.Sleep(2 * quiet)
	manager.expectNoRequest(proxy.All(proxy.Writes, proxy.Name("pod")))
}

func TestStalledNodeWatchDoesNotEvictFromANodeThatRecovered(t *testing.T) {
	c := newCluster(t)
	live, node := c.addNode("live"), c.addNode("node")
	c.addPod("pod", "node", objects.TolerateDownNode(3)...)
	manager := c.startManager()
	c.awaitAdmitted(live, node)
	node.SetReady(false)
	tainted := c.awaitNoExecute(node)[0]

	manager.proxy.Stall(proxy.Resource("nodes"))
	node.SetReady(true)

	sleepUntil(tainted, 3*time.Second+rounding+quiet)
	c.pods.never("pod", objects.Terminating)
}

func TestStalledPodWatchHarmsNoPodThatHasChanged(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNode("live"), c.addNode("dead")
	for _, name := range []string{"unchanged", "replaced", "extended"} {
		c.addPod(name, "dead", objects.TolerateDownNode(1)...)
	}
	manager := c.startManager()
	c.awaitAdmitted(live, dead)

	deliver := manager.proxy.Stall(proxy.Resource("pods"))
	c.removePod("replaced")
	c.addPod("replaced", "live")
	c.addPod("unseen", "dead", objects.TolerateDownNode(1)...)
	c.setTolerations("extended", objects.TolerateDownNode(3600))
	dead.Silence()

	c.pods.ever("unchanged", objects.Terminating)
	time.Sleep(quiet)
	c.pods.never("extended", objects.Terminating)
	c.expectUnharmed("replaced")
	deliver()
	c.pods.ever("unseen", objects.Terminating)
}

func TestWorkGoesOnWhenEveryWatchStalls(t *testing.T) {
	c := newCluster(t)
	via := c.newProxy()
	via.Stall(proxy.Everything)
	c.launchManager(via).awaitLog(harness.LogLeading)

	live, node := c.addNode("live"), c.addNode("node")
	c.awaitAdmitted(live, node)
	c.addPod("marked", "node")
	c.addPod("evicted", "node", objects.TolerateDownNode(1)...)
	last := node.Silence()

	c.pods.ever("marked", objects.PodNotReady)
	notBefore(t, "the eviction", c.pods.ever("evicted", objects.Terminating).At, last.Sent, grace+time.Second)
	node.Resume()
	c.nodes.becomes("node", objects.Untainted)
	c.nodes.never("live", objects.Unknown)
}

func TestBrakesHoldWhileTheLeaseWatchStalls(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 5)
	manager := c.startManager()
	c.awaitAdmitted(nodes...)
	manager.proxy.Stall(proxy.Resource("leases"))
	time.Sleep(grace)

	silenceInTurn(nodes...)

	for _, k := range nodes {
		c.nodes.ever(k.Name(), objects.Unknown)
	}
	time.Sleep(quiet)
	c.expectNoNoExecute(nodes...)
}

func TestStandbyWithStalledWatchesTakesOverAndMarksOnlyTheDead(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	leader := c.startManager()
	standby := c.startStandby()
	c.awaitAdmitted(append(live, dead)...)
	standby.proxy.Stall(proxy.Everything)
	time.Sleep(grace + time.Second)

	dead.Silence()
	leader.terminate()
	standby.awaitLog(harness.LogLeading)

	c.expectOnlyDead(dead, time.Now(), grace, live)
}
