package sight

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
)

// SamplePeriod is how often a quiet watch is tested. A long --node-monitor-period must not hide a stale one.
func (s *Sight) SamplePeriod() time.Duration {
	return min(s.settings.MonitorPeriod.Duration, s.shortest/2)
}

// poll returns a request, unless the last is under way, backed off or younger than period.
func (s *Sight) poll(kind action.Kind, resource cluster.Resource, period time.Duration) *action.Request {
	w := &s.watches[resource]
	if !w.synced || !w.poll.Idle(s) || s.now.Sub(w.poll.Sent) < period {
		return nil
	}
	w.poll.Send(s.now)
	return &action.Request{Kind: kind, Resource: resource}
}

// PollDone takes in the result of a list or a sample of a whole resource.
func (s *Sight) PollDone(result action.Result) {
	s.watches[result.Resource].poll.Record(result, s.now, s.settings.Freshness)
	if result.Resource == cluster.Leases && result.Outcome != action.OK {
		s.Doubt()
	}
}

func (s *Sight) leasesUnwatched() bool {
	return s.Stale(cluster.Leases) || s.quietFor(cluster.Leases, s.cadence()*11/10)
}

// NextLeasePoll returns the list that stands in for the Lease watch, or nil.
func (s *Sight) NextLeasePoll() *action.Request {
	if !s.leasesUnwatched() {
		return nil
	}
	return s.poll(action.List, cluster.Leases, s.cadence()/2)
}

// NextNodePoll returns the read that stands in for the Node watch or tests it, or nil.
func (s *Sight) NextNodePoll() *action.Request {
	switch period := s.SamplePeriod(); {
	case s.Stale(cluster.Nodes):
		return s.poll(action.List, cluster.Nodes, min(period, s.cadence()))
	case s.quietFor(cluster.Nodes, period):
		return s.poll(action.SampleNodes, cluster.Nodes, period)
	}
	return nil
}

// LeasesUnlisted reports whether neither the watch nor a list brings heartbeats,
// which leaves reading the Leases one by one.
func (s *Sight) LeasesUnlisted() bool {
	return s.watches[cluster.Leases].poll.Failures > 0 && s.leasesUnwatched()
}

// SampleLease reports whether to read any one Lease now, to learn if that last way works.
func (s *Sight) SampleLease() bool {
	w := &s.watches[cluster.Leases]
	if !s.LeasesUnlisted() || s.now.Sub(w.sampled) < min(s.cadence()/2, EagerPeriod) {
		return false
	}
	w.sampled = s.now
	return true
}

// LeaseReadDone takes it for blindness when no way of asking for Leases works.
func (s *Sight) LeaseReadDone(result action.Result) {
	switch answered := s.watches[cluster.Leases].answered; {
	case result.Answered():
		s.Answered(cluster.Leases)
	case s.LeasesUnlisted() && s.now.Sub(answered) >= s.cadence():
		s.lose(noLeases, answered, result.Err)
	}
}

// LeasesShown reports whether a list of all Leases is fresh, and was asked for no earlier than since.
func (s *Sight) LeasesShown(since time.Time) bool {
	return s.watches[cluster.Leases].poll.Shows(since, s.now)
}

// ListLeases says how to get a second look at Leases: by the list that it returns, if
// many are wanted, or else one by one, unless a list is about to answer.
func (s *Sight) ListLeases(many bool) (list *action.Request, oneByOne bool) {
	switch poll := &s.watches[cluster.Leases].poll; {
	case poll.Busy && s.now.Sub(poll.Sent) < s.settings.Freshness && poll.Failures == 0:
		return nil, false
	case many && poll.Idle(s):
		return s.poll(action.List, cluster.Leases, Tick), false
	}
	return nil, true
}
