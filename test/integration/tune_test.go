package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
)

// tunedGroup is a group of nodes in the output of tune -o json.
type tunedGroup struct {
	Reason                           string
	RecommendedSeconds, LeastSeconds float64
	Worst                            []struct{ Node string }
	Candidates                       []struct{ Seconds, FalseAlarms float64 }
}

// falseAlarms returns how often a grace period of so many seconds would have marked a live node.
func (g tunedGroup) falseAlarms(seconds float64) float64 {
	for _, candidate := range g.Candidates {
		if candidate.Seconds == seconds {
			return candidate.FalseAlarms
		}
	}
	return 0
}

func TestTuneAndCheckGoByWhatWasMeasured(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 8)
	port := c.newPortClient()
	tune := func() tunedGroup { return printed[struct{ Groups []tunedGroup }](c, "tune", "--try=2s").Groups[0] }
	c.check(c.managerIdentity()).expect("pass", "kubelet-heartbeats", "was not measured")
	c.startManager(noElection, port.flag(), "--node-monitor-grace-period=50s")
	c.awaitOverview("Leader:")
	expectEqual(t, "the first reason", "too_few", tune().Reason)
	expectMentions(t, c.succeed("tune"), "too few to advise on")

	// The slow node's Lease goes on declaring a second. The others supply the many heartbeats that advice needs.
	nodes[0].SetRenewInterval(3 * time.Second)
	each(nodes[1:], func(k *kubelet.Kubelet) { k.SetRenewInterval(70 * time.Millisecond) })
	c.awaitHeartbeats(nodes[0], 4)
	var advice tunedGroup
	retryUntilNil(t, func() error {
		advice = tune()
		if advice.Reason == "too_few" || advice.falseAlarms(2) < 3 {
			return fmt.Errorf("tune has not advised on three gaps of over 2s: %+v", advice)
		}
		return nil
	})

	expectEqual(t, "the worst node", "a-0", advice.Worst[0].Node)
	expectEqual(t, "the reason", "dead_connection", advice.Reason)
	expectEqual(t, "the recommended seconds", 50, advice.RecommendedSeconds)
	expectEqual(t, "false alarms of the longest candidate", 0, advice.Candidates[len(advice.Candidates)-1].FalseAlarms)
	if advice.LeastSeconds < 9 {
		t.Errorf("the least grace period is %vs, want three of the slow node's gaps of 3s", advice.LeastSeconds)
	}
	c.check(c.managerIdentity(), "--node-monitor-grace-period=4s").
		expect("fail", "kubelet-heartbeats", "on a-0; the slowest renews every 3")
	c.awaitMetricPrefix(port, `node_lifecycle_manager_heartbeat_gap_seconds_bucket{policy="",le="5"}`)
}
