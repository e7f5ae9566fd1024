package hold

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Notice has a node's being held told once for each family of causes in an outage.
type Notice struct {
	family records.Cause
	since  time.Time
	told   []records.Cause
}

// Follow takes what holds a node now, if anything, and reports whether to tell. If
// that is for later, it sets the alarm.
func (n *Notice) Follow(held *records.Hold, inTrouble bool, s *reachability.Monitor, alarm *kube.Alarm) bool {
	if held == nil || held.Cause == records.Blind || held.Cause == records.Backlog || held.Cause == records.Aftermath {
		if n.family = ""; !inTrouble {
			n.told = nil
		}
		return false
	}
	if family := held.Cause.Family(); n.family != family {
		n.family, n.since = family, s.Now()
	}
	due := n.since
	if n.family == records.ZoneDisruption {
		// A spreading outage passes through several zone states. Waiting until it has
		// spread gives one event, which names the state that lasts.
		due = due.Add(s.Interval() * 5 / 4)
	}
	if alarm.Set(s.Now(), due); s.Now().Before(due) || slices.Contains(n.told, n.family) {
		return false
	}
	n.told = append(n.told, n.family)
	return true
}
