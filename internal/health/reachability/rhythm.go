package reachability

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// kubeletInterval is the renewal interval of a kubelet with default settings.
const kubeletInterval = 10 * time.Second

// rhythm finds the renewal interval that most nodes have. Waits that concern the
// whole cluster scale with it, and one odd Lease does not move it.
type rhythm struct {
	// grace is that of the flags, and shortest that of any policy if it is less.
	grace, shortest time.Duration
	leases          map[time.Duration]int
	usual           time.Duration
}

// LeaseChanged takes in a change of a node's Lease. Nil stands for none.
func (s *Monitor) LeaseChanged(old, lease *kube.Lease) {
	if old == nil || lease == nil || old.Interval != lease.Interval {
		s.count(old, -1)
		s.count(lease, 1)
	}
	if old != nil && lease != nil && !old.Renewed.Equal(lease.Renewed) {
		s.leaseChanged = s.now
		s.WriteSeen()
	}
}

func (r *rhythm) count(lease *kube.Lease, delta int) {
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

// Interval returns the cluster's renewal interval.
func (r *rhythm) Interval() time.Duration {
	return min(cmp.Or(r.usual, min(kubeletInterval, r.grace/4)), r.grace)
}

// TwoIntervals is long enough for every live kubelet to have been heard.
func (r *rhythm) TwoIntervals() time.Duration { return min(2*r.Interval(), r.grace) }

// cadence is the unit in which we check on our own view. It is short against the
// grace period, so that trouble on our side shows before any node's time is up.
func (r *rhythm) cadence() time.Duration { return max(min(r.Interval(), r.shortest/4), Tick) }

// SetShortestGrace fits the cadence to the most impatient policy, within reason.
func (r *rhythm) SetShortestGrace(grace time.Duration) {
	r.shortest = min(max(grace, time.Second), r.grace)
}
