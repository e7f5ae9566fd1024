package degraded

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// cluster has Ready nodes that renew every 10s. The tests are about the first.
type cluster struct {
	*Tracker
	nodes []*BadTime
}

func newCluster() cluster {
	discard := func(journal.Transition) {}
	settings := &policy.ManagerSettings{}
	settings.GracePeriod.Duration = 40 * time.Second
	settings.DegradedNodeWindow.Duration = window
	monitor := reachability.NewMonitor(settings, discard, at(0))
	c := cluster{Tracker: NewTracker(settings.Settings, monitor, liveness.NewTracker(monitor, discard), discard)}
	for _, name := range []string{"a", "b", "c"} {
		node := NewNode(c.liveness.Add(&cache.NodeInfo{
			Name:   name,
			Object: &kube.Node{Ready: v1.ConditionTrue},
			Lease:  &kube.Lease{Interval: 10 * time.Second},
			Match:  policy.Match{Settings: &policy.NodeSettings{GracePeriod: 40 * time.Second}},
		}), nil)
		c.Update(&node)
		c.nodes = append(c.nodes, &node)
	}
	return c
}

func (c cluster) timePasses() {}
func (c cluster) notReady()   { c.nodes[0].node.Object.Ready = v1.ConditionFalse }
func (c cluster) ready()      { c.nodes[0].node.Object.Ready = v1.ConditionTrue }
func (c cluster) paused()     { c.nodes[0].node.Pause = &records.ScopedPause{} }
func (c cluster) unpaused()   { c.nodes[0].node.Pause = nil }
func (c cluster) late()       { c.liveness.PopQuiet() }
func (c cluster) renewed() {
	node := c.nodes[0].node
	c.liveness.LeaseChanged(node, &kube.Lease{Renewed: at(-1)})
}

func (c cluster) othersLate() {
	for _, n := range c.nodes[1:] {
		c.liveness.PopQuiet()
		c.Update(n)
	}
}

func (c cluster) blindForFiveSeconds() {
	since := c.monitor.Now().Add(-5 * time.Second)
	c.monitor.Stalled(since)
	c.Blinded(since)
}

func TestEpisodeTransitions(t *testing.T) {
	type step struct {
		second int
		event  func(cluster)
		want   string
	}
	tests := []struct {
		name  string
		steps []step
		// These are what counts after the last step.
		episodes   int
		badSeconds int
	}{
		{"a node's own failures count", []step{
			{1, cluster.notReady, "counted"}, {4, cluster.ready, "over"},
			{6, cluster.notReady, "counted"}, {8, cluster.ready, "over"},
		}, 2, 5},
		{"blindness and the recovery from it leave a gap in one episode", []step{
			{1, cluster.notReady, "counted"}, {15, cluster.blindForFiveSeconds, "pending"},
			{34, cluster.timePasses, "pending"}, {35, cluster.timePasses, "counted"}, {40, cluster.ready, "over"},
		}, 1, 14},
		{"a pause excuses the rest of an episode", []step{
			{1, cluster.notReady, "counted"}, {3, cluster.paused, "excused"},
			{5, cluster.unpaused, "excused"}, {9, cluster.ready, "over"},
		}, 1, 2},
		{"nodes that are late together are excused", []step{
			{20, cluster.late, "counted"}, {25, cluster.othersLate, "excused"}, {30, cluster.renewed, "over"},
		}, 0, 0},
		{"a reboot is one episode", []step{
			{20, cluster.late, "counted"}, {30, cluster.renewed, "over"},
			{32, cluster.notReady, "counted"}, {35, cluster.ready, "over"},
		}, 1, 13},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster()
			node := c.nodes[0]
			for _, step := range test.steps {
				c.monitor.SetTime(at(step.second))
				step.event(c)
				c.Update(node)
				if got := describe(node.episode); got != step.want {
					t.Fatalf("%s at %ds, want %s", got, step.second, step.want)
				}
			}
			want := Tally{Episodes: test.episodes, Bad: time.Duration(test.badSeconds) * time.Second, Window: window}
			if got := node.history.tally(c.monitor.Now(), window, 0); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func describe(e episode) string {
	if !e.ongoing {
		return "over"
	}
	return map[episodeState]string{counted: "counted", pending: "pending", excused: "excused"}[e.state]
}
