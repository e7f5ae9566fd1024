package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// ping is the small periodic read that shows whether the API server answers.
type ping struct {
	// urgent says that something has made us doubt the API server since the last ping.
	urgent   bool
	lastSent time.Time
	// unansweredSince is when the oldest ping that is still in flight was sent. It is zero if none is.
	unansweredSince time.Time
	// notBefore honours the API server's Retry-After.
	notBefore time.Time
}

func (p *ping) inFlight() bool { return !p.unansweredSince.IsZero() }

// Update finds the blindness that shows only as time passes: requests that hang, and Leases that do not change.
// statusSent is when the leader sent a write of the status record that is still in flight, or else zero.
func (m *Monitor) Update(leading bool, statusSent time.Time) {
	// A renewal that arrives shows that the API server is there, even while a ping hangs.
	if m.ping.inFlight() && m.hangs(kube.Later(m.ping.unansweredSince, m.lastRenewal)) {
		m.addCause(noAnswers, m.lastContact(), nil)
	}
	m.judgeWrites(leading, statusSent)
}

func (m *Monitor) judgeWrites(leading bool, statusSent time.Time) {
	if m.settings.DryRun {
		return
	}
	if m.syncedAt.IsZero() {
		// No write can be seen before the first lists have come.
		m.lastWrite = m.now
		return
	}
	if leading {
		if !statusSent.IsZero() && m.hangs(statusSent) {
			m.CanaryFailed(nil)
		}
		return
	}
	// A standby cannot try a write, but at least the leader's Lease should change.
	longestWithoutWrite := max(2*m.checkPeriod(), m.settings.RetryPeriod*3/2)
	if m.now.Sub(m.lastWrite) > longestWithoutWrite {
		m.addCause(noWrites, m.lastWrite, nil)
	}
}

// hangsAfter is the age from which a request without an answer counts as failed.
func (m *Monitor) hangsAfter() time.Duration { return max(m.checkPeriod(), time.Second) }

func (m *Monitor) hangs(sent time.Time) bool { return m.now.Sub(sent) > m.hangsAfter() }

func (m *Monitor) lastContact() time.Time { return kube.Later(m.lastAnswer, m.lastRenewal) }

// PingSoon brings the next ping forward.
func (m *Monitor) PingSoon() { m.ping.urgent = true }

// Ping reports whether to send a ping now, and if so counts it as sent. The ping reads the pause record, so it goes
// at once if an action awaits a fresh read of that.
func (m *Monitor) Ping(awaited bool) bool {
	due := m.now.Sub(m.ping.lastSent) >= m.pingPeriod(awaited)
	if !due || m.now.Before(m.ping.notBefore) {
		return false
	}
	m.ping.lastSent = m.now
	m.ping.urgent = false
	if !m.ping.inFlight() {
		m.ping.unansweredSince = m.now
	}
	return true
}

func (m *Monitor) pingPeriod(awaited bool) time.Duration {
	usual := min(m.settings.MonitorPeriod.Duration, m.checkPeriod())
	switch {
	case m.ping.inFlight():
		// A ping that hangs must not hide that the API server is back.
		return m.hangsAfter()
	case awaited:
		return 0
	case m.ping.urgent || !m.Settled():
		return min(usual, EagerPeriod)
	default:
		return usual
	}
}

// PingDone records a ping's result. It reports whether the API server answered, if only another request.
func (m *Monitor) PingDone(result action.Result) bool {
	m.ping.unansweredSince = time.Time{}
	m.ping.notBefore = m.now.Add(min(result.RetryAfter, m.hangsAfter()))
	if result.Unanswered() && !result.PauseReply().OtherReadsWork {
		m.addCause(noAnswers, m.lastContact(), result.Err)
		return false
	}
	m.lastAnswer = m.now
	m.removeCause(noAnswers)
	return true
}

// LeaseChanged records a change of a node's Lease. Nil stands for no Lease.
func (m *Monitor) LeaseChanged(old, lease *kube.Lease) {
	m.replaceInterval(intervalOf(old), intervalOf(lease))
	renewed := old != nil && lease != nil && !old.Renewed.Equal(lease.Renewed)
	if renewed {
		m.lastRenewal = m.now
		m.WriteSeen()
	}
}

// WriteSeen records proof that the API server takes writes.
func (m *Monitor) WriteSeen() {
	m.lastWrite = m.now
	m.removeCause(noWrites)
}

// WritesUnproven reports whether some Lease should have changed by now. Either every kubelet is down, or the API
// server takes no writes. The leader finds out which with a write of its own, the canary.
func (m *Monitor) WritesUnproven() bool { return m.now.Sub(m.lastWrite) > m.checkPeriod()*5/4 }

// CanaryFailed records that the leader's own write failed. That is blindness unless other writes have just worked.
func (m *Monitor) CanaryFailed(err error) {
	if m.WritesUnproven() {
		m.addCause(noWrites, m.lastWrite, err)
	}
}

// Stalled records that this process did not run from the given time until now.
func (m *Monitor) Stalled(from time.Time) {
	m.addCause(notRunning, from, nil)
	m.removeCause(notRunning)
	m.PingSoon()
}
