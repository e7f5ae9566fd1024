package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
)

// kubeletInterval is the renewal interval of a kubelet with default settings.
const kubeletInterval = 10 * time.Second

// rhythm finds the renewal interval that most nodes have. Waits that concern the
// whole cluster scale with it, and one odd Lease does not move it.
type rhythm struct {
	leases map[time.Duration]int
	usual  time.Duration
}

func (r *rhythm) count(lease *cluster.Lease, delta int) {
	if lease == nil || lease.Interval == 0 {
		return
	}
	if r.leases[lease.Interval] += delta; r.leases[lease.Interval] == 0 {
		delete(r.leases, lease.Interval)
	}
	r.usual = 0
	for interval, count := range r.leases {
		if most := r.leases[r.usual]; count > most || count == most && interval < r.usual {
			r.usual = interval
		}
	}
}

func (e *Engine) setLease(n *node, lease *cluster.Lease) {
	if n.lease == nil || lease == nil || n.lease.Interval != lease.Interval {
		e.rhythm.count(n.lease, -1)
		e.rhythm.count(lease, 1)
	}
	n.lease, n.leaseSeen = lease, e.now
}

// interval returns the cluster's renewal interval.
func (e *Engine) interval() time.Duration {
	grace := e.settings.GracePeriod.Duration
	if e.rhythm.usual == 0 {
		return min(kubeletInterval, grace/4)
	}
	return min(e.rhythm.usual, grace)
}

// twoIntervals is long enough for every live kubelet to have been heard.
func (e *Engine) twoIntervals() time.Duration {
	return min(2*e.interval(), e.settings.GracePeriod.Duration)
}

// cadence is the unit in which we check on our own view. It is short against the
// grace period, so that trouble on our side shows before any node's time is up.
func (e *Engine) cadence() time.Duration {
	return max(min(e.interval(), e.settings.GracePeriod.Duration/4), Tick)
}
