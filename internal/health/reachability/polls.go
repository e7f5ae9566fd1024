package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// There are three ways to learn of heartbeats: the watch, a list of all Leases, and reading Leases one by one.
// Each stands in when the one before it fails, and we are blind only when all three do.

// SamplePeriod returns how often a watch without events is tested. A long --node-monitor-period must not hide a
// stale watch.
func (m *Monitor) SamplePeriod() time.Duration {
	return min(m.settings.MonitorPeriod.Duration, m.shortestGrace/2)
}

// startPoll returns a request and counts it as sent. It returns nil if the resource's
// last poll is in flight, is backing off, or was sent less than period ago.
func (m *Monitor) startPoll(kind action.Kind, resource kube.Resource, period time.Duration) *action.Request {
	w := &m.watches[resource]
	due := w.poll.Idle(m) && m.now.Sub(w.poll.Sent) >= period
	if !w.listed || !due {
		return nil
	}
	w.poll.Send(m.now)
	return &action.Request{Kind: kind, Body: action.OfResource{Resource: resource}}
}

// PollDone records the result of a list or a sample of a whole resource.
func (m *Monitor) PollDone(result action.Result) {
	m.watches[result.Resource()].poll.Record(result, m.now, m.settings.Freshness)
	if result.Resource() == kube.Leases && result.Outcome != action.OK {
		m.PingSoon()
	}
}

// leaseWatchFails reports whether the Lease watch is stale, or has gone without an event for longer than kubelets do.
func (m *Monitor) leaseWatchFails() bool {
	return m.Stale(kube.Leases) || m.noEventFor(kube.Leases, m.checkPeriod()*11/10)
}

// NextLeasePoll returns the list that stands in for the Lease watch, or nil.
func (m *Monitor) NextLeasePoll() *action.Request {
	if !m.leaseWatchFails() {
		return nil
	}
	return m.startPoll(action.List, kube.Leases, m.checkPeriod()/2)
}

// NextNodePoll returns the list that stands in for the Node watch, the sample that tests it, or nil.
func (m *Monitor) NextNodePoll() *action.Request {
	period := m.SamplePeriod()
	if m.Stale(kube.Nodes) {
		return m.startPoll(action.List, kube.Nodes, min(period, m.checkPeriod()))
	}
	if m.noEventFor(kube.Nodes, period) {
		return m.startPoll(action.SampleNodes, kube.Nodes, period)
	}
	return nil
}

// LeasesUnlisted reports whether neither the watch nor a list brings heartbeats,
// which leaves reading the Leases one by one.
func (m *Monitor) LeasesUnlisted() bool {
	return m.watches[kube.Leases].poll.Failures > 0 && m.leaseWatchFails()
}

// SampleLease reports whether to read some Lease now, to learn whether that last way works.
// If so, it counts the read as sent.
func (m *Monitor) SampleLease() bool {
	w := &m.watches[kube.Leases]
	due := m.now.Sub(w.lastSample) >= min(m.checkPeriod()/2, EagerPeriod)
	if !m.LeasesUnlisted() || !due {
		return false
	}
	w.lastSample = m.now
	return true
}

// LeaseReadDone records the result of reading one Lease. We are blind once no way of asking has worked for a while.
func (m *Monitor) LeaseReadDone(result action.Result) {
	if result.Answered() {
		m.Answered(kube.Leases)
		return
	}
	lastAnswer := m.watches[kube.Leases].lastAnswer
	if m.LeasesUnlisted() && m.now.Sub(lastAnswer) >= m.checkPeriod() {
		m.addCause(noLeases, lastAnswer, result.Err)
	}
}

// LeasesListedSince reports whether we have a fresh list of all Leases that was asked for no earlier than since.
func (m *Monitor) LeasesListedSince(since time.Time) bool {
	return m.watches[kube.Leases].poll.Shows(since, m.now)
}

// ListLeases chooses how to get a live read of some Leases. If many are wanted, it returns a list of all. If such a
// list is about to answer, there is nothing to do. Otherwise the caller reads them one by one.
func (m *Monitor) ListLeases(many bool) (list *action.Request, oneByOne bool) {
	poll := &m.watches[kube.Leases].poll
	aboutToAnswer := poll.Busy && poll.Failures == 0 && m.now.Sub(poll.Sent) < m.settings.Freshness
	if aboutToAnswer {
		return nil, false
	}
	if many && poll.Idle(m) {
		return m.startPoll(action.List, kube.Leases, Tick), false
	}
	return nil, true
}
