package hold

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Notice decides when to report that a node is held: once in an outage for each family of causes.
type Notice struct {
	// family is that of the cause that holds the node now, and since is when that began.
	family records.Cause
	since  time.Time
	// reported has the families that were reported in this outage.
	reported []records.Cause
}

// Follow takes what holds a node now, if anything, and reports whether to report that now.
// If the report is for later, it sets the alarm.
func (n *Notice) Follow(held *records.Hold, inTrouble bool, monitor *reachability.Monitor, alarm *kube.Alarm) bool {
	if held == nil || passesSoon(held.Cause) {
		n.family = ""
		if !inTrouble {
			n.reported = nil
		}
		return false
	}

	now := monitor.Now()
	if family := held.Cause.Family(); family != n.family {
		n.family = family
		n.since = now
	}
	due := n.since
	if n.family == records.ZoneDisruption {
		// A spreading outage passes through several zone states. Waiting until it has
		// spread gives one event, which names the state that lasts.
		due = due.Add(monitor.Interval() * 5 / 4)
	}
	if now.Before(due) {
		alarm.Set(now, due)
		return false
	}
	if slices.Contains(n.reported, n.family) {
		return false
	}
	n.reported = append(n.reported, n.family)
	return true
}

// passesSoon reports whether a cause ends by itself, and so is not worth an event.
func passesSoon(cause records.Cause) bool {
	return cause == records.Blind || cause == records.Backlog || cause == records.Aftermath
}
