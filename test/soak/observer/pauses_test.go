package observer

import (
	"testing"
	"time"
)

func only(names ...string) Scope { return Scope{Nodes: names} }

func (c *cluster) pause(scope Scope, length time.Duration) {
	c.WillPause(scope)(c.time.Add(length))
	c.ScopePaused(scope, c.time, c.time.Add(length))
}

var scopedPauseHistories = []history{
	{"taint a node that is paused by name", HoldIgnored, func(c *cluster, wrong bool) {
		c.pause(only(pick(wrong, "a", "b")), time.Minute)
		c.loseNodeWithPod()
	}},
	{"evict from a node that is paused by selector", HoldIgnored, func(c *cluster, wrong bool) {
		pod := c.addPod("a")
		c.setTaints("a", foreign)
		c.pause(Scope{Selector: pool}, time.Minute)
		c.label(pool, "a")
		c.wait(pick(wrong, applied, applied-2))
		c.deletePod(pod)
	}},
	{"taint before a scoped pause ends", HoldIgnored, func(c *cluster, wrong bool) {
		c.pause(only("a"), pick(wrong, 7*time.Second, 6*time.Second))
		c.loseNodeWithPod()
	}},
	{"count paused nodes against a brake", ZoneBrake, func(c *cluster, wrong bool) {
		c.pause(only(pick(wrong, "f", "c")), time.Minute)
		c.taintIfUnbraked("a", "b", "c")
	}},
	{"leave out a node whose pause is long over", ZoneBrake, func(c *cluster, wrong bool) {
		c.pause(only("c", "d"), pick(wrong, time.Second, 5*time.Second))
		c.taintIfUnbraked(most...)
	}},
	{"count paused nodes against a mass silence", HoldIgnored, func(c *cluster, wrong bool) {
		c.pause(only(pick(wrong, "f", "c")), time.Minute)
		c.markPodInSilenceOf("a", "b", "c")
	}},
}

func TestOnlyPausedNodesCountAsMarkedInAScopedPause(t *testing.T) {
	c := newCluster()
	c.Paused(c.time, c.time.Add(time.Minute))
	c.pause(only("a"), time.Minute)
	c.lose("a", "b")
	if c.Counts()[MarkedInScopedPause] != 1 {
		t.Errorf("%d %s, want 1", c.Counts()[MarkedInScopedPause], MarkedInScopedPause)
	}
}
