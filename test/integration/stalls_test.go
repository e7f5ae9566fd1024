package integration

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestStalledNodeWatchNeitherMarksTheLivingNorHidesTheDead(t *testing.T) {
	c := newCluster(t)
	live := c.addNodes("a", 3)
	dead := c.addNode("dead")
	live[0].SetStatusOnly(true)
	manager := c.startManager()
	c.awaitAdmitted(append(live, dead)...)

	manager.proxy.Stall(proxy.Resource("nodes"))
	nothingHappensFor(grace + time.Second)
	last := dead.Silence()

	c.expectOnlyDead(dead, last.Sent, grace, live)
}

func TestStalledNodeWatchDoesNotEvictFromANodeThatRecovered(t *testing.T) {
	c := newCluster(t)
	live := c.addNode("live")
	node := c.addNode("node")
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
	live := c.addNode("live")
	dead := c.addNode("dead")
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
	nothingHappensFor(quiet)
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

	live := c.addNode("live")
	node := c.addNode("node")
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
	nothingHappensFor(grace)

	silenceInTurn(nodes...)

	for _, k := range nodes {
		c.nodes.ever(k.Name(), objects.Unknown)
	}
	nothingHappensFor(quiet)
	c.expectNoNoExecute(nodes...)
}

func TestStandbyWithStalledWatchesTakesOverAndMarksOnlyTheDead(t *testing.T) {
	c := newCluster(t)
	live := c.addNodes("a", 3)
	dead := c.addNode("dead")
	leader := c.startManager()
	standby := c.startStandby()
	c.awaitAdmitted(append(live, dead)...)
	standby.proxy.Stall(proxy.Everything)
	nothingHappensFor(grace + time.Second)

	dead.Silence()
	leader.terminate()
	standby.awaitLog(harness.LogLeading)

	c.expectOnlyDead(dead, time.Now(), grace, live)
}
