package liveness

import (
	"container/list"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
)

// TrackedNode is the liveness of one Node object.
type TrackedNode struct {
	*cache.NodeInfo
	state State
	// heard is the start of the silence: the last heartbeat, or else when we first saw the node or its Lease.
	heard reachability.Stamp
	// lastHeartbeat is zero until we have seen the kubelet write.
	lastHeartbeat time.Time
	// foundUnknown says that the node was Unknown when we first saw it, and has not been heard since.
	foundUnknown bool
	// expiredAt is the moment from which a live read of the Lease confirms the silence. It is zero while none does.
	expiredAt time.Time
	// graceEnded is the end of the grace period that led to expiredAt.
	graceEnded time.Time
	outage     outage
	pace       pace

	// queue and element are nil while the node is Quiet.
	queue   *heartbeatQueue
	element *list.Element
}

// State returns the state as last judged.
func (n *TrackedNode) State() State { return n.state }

// FoundUnknown reports whether the node was Unknown when we first saw it, and has not been heard since.
func (n *TrackedNode) FoundUnknown() bool { return n.foundUnknown }

// Heard returns the start of the node's silence, and whether we have ever seen a heartbeat of it.
// Without one, the silence starts when we first saw the node.
func (n *TrackedNode) Heard() (at time.Time, heartbeat bool) {
	return n.heard.At, !n.lastHeartbeat.IsZero()
}

// LastHeartbeat returns the time of the last heartbeat, or zero if we have seen none.
func (n *TrackedNode) LastHeartbeat() time.Time { return n.lastHeartbeat }

// Expired returns the moment from which a live read of the Lease confirms the silence, which is zero while none
// does, and the end of the grace period.
func (n *TrackedNode) Expired() (since, graceEnded time.Time) {
	return n.expiredAt, n.graceEnded
}

// Grace returns the silence that the node is allowed.
func (n *TrackedNode) Grace() time.Duration {
	if n.Object.Ready == "" {
		return n.Settings.StartupGracePeriod
	}
	return n.Settings.GracePeriod
}

// hasInterval reports whether the node has a Lease that says how often it is renewed.
func (n *TrackedNode) hasInterval() bool { return n.Lease != nil && n.Lease.Interval > 0 }

// Interval returns how often the node renews its Lease, or the usual interval if it does not say.
func (n *TrackedNode) Interval(usual time.Duration) time.Duration {
	if !n.hasInterval() {
		return usual
	}
	return n.leaseInterval()
}

// LateAfter returns the silence that makes the node Late: two renewal intervals.
func (n *TrackedNode) LateAfter() time.Duration {
	if !n.hasInterval() {
		return n.Grace()
	}
	return min(2*n.leaseInterval(), n.Grace())
}

// Missed returns the silence after which a renewal is 20% overdue.
func Missed(interval time.Duration) time.Duration { return interval * 6 / 5 }

// MissedAfter returns the silence after which the node's renewal is 20% overdue.
func (n *TrackedNode) MissedAfter() time.Duration {
	if !n.hasInterval() {
		return n.Grace()
	}
	return min(Missed(n.leaseInterval()), n.Grace())
}

// quietAfter returns the silence from which the node needs judging. That is when it becomes Late, unless its
// policy acts on a renewal that is 20% overdue.
func (n *TrackedNode) quietAfter() time.Duration {
	actsOnOverdueRenewal := n.Settings.Fencing != nil
	if actsOnOverdueRenewal {
		return n.MissedAfter()
	}
	return n.LateAfter()
}
