package liveness

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// pace finds the real renewal interval of a kubelet that does not update the duration in its Lease. If that setting
// was raised, the kubelet renews late but like clockwork, which a starved one does not.
type pace struct {
	// steady is the gap that came twice in a row, or 0. It outlasts one other gap, such as that of a restart.
	steady  time.Duration
	lastGap time.Duration
}

// follow takes in the time between two renewals.
func (p *pace) follow(gap time.Duration) {
	switch {
	case alike(gap, p.lastGap):
		p.steady = gap
	case !alike(gap, p.steady) && !alike(p.lastGap, p.steady):
		p.steady = 0
	}
	p.lastGap = gap
}

// alike allows for the 4% that a kubelet adds at random, and a little for its request.
func alike(a, b time.Duration) bool { return (a - b).Abs() <= a/20 }

// followPace takes in a renewal. Both ends of the gap are on the node's own clock.
func (n *TrackedNode) followPace(old *kube.Lease) {
	if !n.Object.KeepsLeaseDuration {
		n.pace = pace{}
		return
	}
	n.pace.follow(n.Lease.Renewed.Sub(old.Renewed))
}

// leaseInterval returns how often the node renews its Lease. It must have one.
// Gaps that reach the grace period are outages, however regular.
func (n *TrackedNode) leaseInterval() time.Duration {
	if steady := n.pace.steady; steady > Missed(n.Lease.Interval) && steady < n.Grace() {
		return steady
	}
	return n.Lease.Interval
}
