package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// defaultInterval is how often a kubelet with default settings renews its Lease.
const defaultInterval = 10 * time.Second

// intervals finds the renewal interval that most nodes have. Waits that concern the
// whole cluster scale with that interval, and one odd Lease does not move it.
type intervals struct {
	// grace is the grace period of the flags, and shortestGrace that of any policy if it is shorter.
	grace         time.Duration
	shortestGrace time.Duration
	// leaseCounts has the number of Leases for each interval.
	leaseCounts map[time.Duration]int
	// commonest is 0 while no Lease gives its interval.
	commonest time.Duration
}

func newIntervals(grace time.Duration) intervals {
	return intervals{grace: grace, shortestGrace: grace, leaseCounts: map[time.Duration]int{}}
}

// intervalOf returns 0 if there is no Lease, or if the Lease does not say.
func intervalOf(lease *kube.Lease) time.Duration {
	if lease == nil {
		return 0
	}
	return lease.Interval
}

// replaceInterval moves one Lease from one interval to another.
func (i *intervals) replaceInterval(old, current time.Duration) {
	if old == current {
		return
	}
	i.count(old, -1)
	i.count(current, +1)

	i.commonest = 0
	for interval, count := range i.leaseCounts {
		most := i.leaseCounts[i.commonest]
		winsTie := count == most && interval < i.commonest
		if count > most || winsTie {
			i.commonest = interval
		}
	}
}

func (i *intervals) count(interval time.Duration, delta int) {
	if interval == 0 {
		return
	}
	i.leaseCounts[interval] += delta
	if i.leaseCounts[interval] == 0 {
		delete(i.leaseCounts, interval)
	}
}

// Interval returns the cluster's renewal interval.
func (i *intervals) Interval() time.Duration {
	if i.commonest == 0 {
		return min(defaultInterval, i.grace/4)
	}
	return min(i.commonest, i.grace)
}

// TwoIntervals returns a time in which every live kubelet renews its Lease.
func (i *intervals) TwoIntervals() time.Duration { return min(2*i.Interval(), i.grace) }

// checkPeriod is the unit of time in which we check our own connection. It is short against the
// grace period, so that trouble on our side shows before any node's time is up.
func (i *intervals) checkPeriod() time.Duration {
	return max(min(i.Interval(), i.shortestGrace/4), Tick)
}

// SetShortestGrace makes the Monitor check often enough for the policy with the shortest grace period.
func (i *intervals) SetShortestGrace(grace time.Duration) {
	i.shortestGrace = min(max(grace, time.Second), i.grace)
}
