package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// state says how far a node's silence can be trusted.
//
//	any state  -> blind       a cause of blindness appears
//	blind      -> recovering  the last cause goes away
//	recovering -> settled     kubelets have had time to return
//	recovering -> flapping    blind periods keep coming, and the time between them adds up to a grace period
//	flapping   -> settled     kubelets have had time to return
type state uint8

const (
	// settled is the normal state: a silent node is silent through its own fault.
	settled state = iota
	// blind means that we could not receive a heartbeat now.
	blind
	// recovering follows a blind period. Kubelets may still be backing off.
	recovering
	// flapping is a recovery that never gets to finish. We act on silence again, or a dead node would keep its pods
	// for as long as the API server is unsteady.
	flapping
)

func (s state) trustsSilence() bool { return s == settled || s == flapping }

// causeSet is a set of the causes of blindness.
type causeSet uint8

const (
	noAnswers causeSet = 1 << iota
	noWrites
	notRunning
	noLeases
)

// String describes the first cause in the set.
func (c causeSet) String() string {
	switch {
	case c&noAnswers != 0:
		return "the API server does not answer"
	case c&noWrites != 0:
		return "the API server takes no writes"
	case c&notRunning != 0:
		return "this process did not run"
	default:
		return "the nodes' Leases cannot be watched, listed or read"
	}
}

// recovery is the way from blind back to settled.
type recovery struct {
	// settlesAt is when kubelets will have had time to return.
	settlesAt time.Time
	// outageStart is the start of a run of blind periods with no settling between them.
	outageStart Stamp
	// longestBlind is the blind period against which later ones in the run are compared.
	longestBlind time.Duration
	// resumedAt is when we last could act on silence again.
	resumedAt time.Time
	// overdueFrom is when the evictions that came due during the outage may start.
	overdueFrom time.Time
}

func (m *Monitor) state() state {
	switch {
	case m.Blind():
		return blind
	case !m.now.Before(m.recovery.settlesAt):
		return settled
	case m.Since(m.recovery.outageStart) >= m.longestRecovery():
		return flapping
	default:
		return recovering
	}
}

// longestRecovery is the most that recovering can add to any wait.
func (m *Monitor) longestRecovery() time.Duration { return m.grace }

// addCause makes us blind, if we are not yet. lastProof is the latest moment at which all was known to be well.
func (m *Monitor) addCause(cause causeSet, lastProof time.Time, err error) {
	wasBlind := m.Blind()
	m.causes |= cause
	if wasBlind {
		return
	}
	// Every good period counts for something, or a flapping API server would stop the clock for ever.
	goodTime := min(m.now.Sub(m.blindUntil), m.checkPeriod()/2)
	m.blindSince = kube.Later(lastProof, m.blindUntil.Add(goodTime))
	// The start is compared, and not the present, because a stall is noticed only at its end.
	// A settled period counts only if it had room for a read and a write. Otherwise blindness that returns just as
	// the recovery ends would start a new one each time, and no node would ever be marked.
	wasSettled := !m.blindSince.Before(m.recovery.settlesAt.Add(m.checkPeriod() / 2))
	if wasSettled {
		m.recovery.outageStart = m.Stamp()
		m.recovery.longestBlind = 0
	}
	m.emit(journal.Transition{Kind: journal.BecameBlind, Since: m.blindSince, Detail: cause.String(), Err: err})
}

// removeCause starts the recovery if the cause was the only one.
func (m *Monitor) removeCause(cause causeSet) {
	wasOnlyCause := m.causes == cause
	m.causes &^= cause
	if wasOnlyCause {
		m.startRecovery()
	}
}

func (m *Monitor) startRecovery() {
	blindFor := m.now.Sub(m.blindSince)
	m.blindUntil = m.now
	m.pastBlindTime += blindFor

	r := &m.recovery
	r.resumedAt = m.now
	if blindFor > 2*r.longestBlind {
		// This was not more of the same flapping, so it counts as an outage of its own.
		r.outageStart = m.Stamp()
		r.longestBlind = blindFor
	}
	// Kubelets back off for longer after a longer outage.
	timeToReturn := max(m.TwoIntervals(), min(blindFor, m.longestRecovery()))
	r.settlesAt = kube.Later(r.settlesAt, m.now.Add(timeToReturn))
	if blindFor > m.longestRecovery() {
		r.overdueFrom = kube.Later(r.overdueFrom, m.now.Add(m.TwoIntervals()))
	}
	m.emit(journal.Transition{Kind: journal.BlindnessEnded, Since: m.blindSince, Until: r.settlesAt})
}

// Settled reports whether we are not blind, and kubelets have had time to return since we last were.
func (m *Monitor) Settled() bool { return m.state() == settled }

// TrustsSilence reports whether we may act on a node's silence.
func (m *Monitor) TrustsSilence() bool { return m.state().trustsSilence() }

// Resumed returns when we last could act on silence again, and when evictions that came due before that may start.
func (m *Monitor) Resumed() (at, overdueFrom time.Time) {
	return m.recovery.resumedAt, m.recovery.overdueFrom
}

// SettlingWait returns how much longer a node gets to return after a blind period. graceLeft is the rest of its
// grace period, and is negative once that is over. The node gets atLeast from the end of the blind period. Even a
// flapping API server cannot add more than one grace period.
func (m *Monitor) SettlingWait(graceLeft, atLeast time.Duration) time.Duration {
	// The time for which a node was overdue before the outage, say while nobody led, uses none of the limit.
	sinceOutage := m.Since(m.recovery.outageStart)
	limit := max(graceLeft, -sinceOutage) + m.longestRecovery()
	wait := min(m.recovery.settlesAt.Sub(m.now), limit)
	if atLeast <= 0 || m.blindUntil.IsZero() {
		return wait
	}
	ownWait := min(m.blindUntil.Add(atLeast).Sub(m.now), graceLeft+m.longestRecovery())
	return max(wait, ownWait)
}

// Hold says why we are not Settled.
func (m *Monitor) Hold() *records.Hold {
	if m.Blind() {
		detail := "the manager cannot hear heartbeats: " + m.causes.String()
		return &records.Hold{Cause: records.Blind, Detail: detail, Since: m.blindSince}
	}
	return &records.Hold{
		Cause:  records.Blind,
		Detail: "the manager could not hear heartbeats until just now, so kubelets get time to return",
		Until:  m.recovery.settlesAt,
	}
}
