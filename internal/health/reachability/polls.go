package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// SamplePeriod is how often a quiet watch is tested. A long --node-monitor-period must not hide a stale one.
func (s *Monitor) SamplePeriod() time.Duration {
	return min(s.settings.MonitorPeriod.Duration, s.shortest/2)
}

// poll returns a request, unless the last is under way, backed off or younger than period.
func (s *Monitor) poll(kind action.Kind, resource kube.Resource, period time.Duration) *action.Request {
	w := &s.watches[resource]
	if !w.synced || !w.poll.Idle(s) || s.now.Sub(w.poll.Sent) < period {
		return nil
	}
	w.poll.Send(s.now)
	return &action.Request{Kind: kind, Resource: resource}
}

// PollDone takes in the result of a list or a sample of a whole resource.
func (s *Monitor) PollDone(result action.Result) {
	s.watches[result.Resource].poll.Record(result, s.now, s.settings.Freshness)
	if result.Resource == kube.Leases && result.Outcome != action.OK {
		s.Doubt()
	}
}

func (s *Monitor) leasesUnwatched() bool {
	return s.Stale(kube.Leases) || s.quietFor(kube.Leases, s.cadence()*11/10)
}

// NextLeasePoll returns the list that stands in for the Lease watch, or nil.
func (s *Monitor) NextLeasePoll() *action.Request {
	if !s.leasesUnwatched() {
		return nil
	}
	return s.poll(action.List, kube.Leases, s.cadence()/2)
}

// NextNodePoll returns the read that stands in for the Node watch or tests it, or nil.
func (s *Monitor) NextNodePoll() *action.Request {
	switch period := s.SamplePeriod(); {
	case s.Stale(kube.Nodes):
		return s.poll(action.List, kube.Nodes, min(period, s.cadence()))
	case s.quietFor(kube.Nodes, period):
		return s.poll(action.SampleNodes, kube.Nodes, period)
	}
	return nil
}

// LeasesUnlisted reports whether neither the watch nor a list brings heartbeats,
// which leaves reading the Leases one by one.
func (s *Monitor) LeasesUnlisted() bool {
	return s.watches[kube.Leases].poll.Failures > 0 && s.leasesUnwatched()
}

// SampleLease reports whether to read any one Lease now, to learn if that last way works.
func (s *Monitor) SampleLease() bool {
	w := &s.watches[kube.Leases]
	if !s.LeasesUnlisted() || s.now.Sub(w.sampled) < min(s.cadence()/2, EagerPeriod) {
		return false
	}
	w.sampled = s.now
	return true
}

// LeaseReadDone takes it for blindness when no way of asking for Leases works.
func (s *Monitor) LeaseReadDone(result action.Result) {
	switch answered := s.watches[kube.Leases].answered; {
	case result.Answered():
		s.Answered(kube.Leases)
	case s.LeasesUnlisted() && s.now.Sub(answered) >= s.cadence():
		s.lose(noLeases, answered, result.Err)
	}
}

// LeasesShown reports whether a list of all Leases is fresh, and was asked for no earlier than since.
func (s *Monitor) LeasesShown(since time.Time) bool {
	return s.watches[kube.Leases].poll.Shows(since, s.now)
}

// ListLeases says how to get a second look at Leases: by the list that it returns, if
// many are wanted, or else one by one, unless a list is about to answer.
func (s *Monitor) ListLeases(many bool) (list *action.Request, oneByOne bool) {
	switch poll := &s.watches[kube.Leases].poll; {
	case poll.Busy && s.now.Sub(poll.Sent) < s.settings.Freshness && poll.Failures == 0:
		return nil, false
	case many && poll.Idle(s):
		return s.poll(action.List, kube.Leases, Tick), false
	}
	return nil, true
}
