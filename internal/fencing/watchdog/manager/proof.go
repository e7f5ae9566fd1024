package manager

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

const (
	// shortestRun tells reports that are being repeated from old ones that a stalled watch delivers all at once.
	shortestRun = watchdog.ReportPeriod / 2
	// longestGapInRun allows for an API server that is slow, as it is when a zone has just died.
	longestGapInRun = 6 * time.Second
)

// Kubelet is what the manager knows of a node from its kubelet.
type Kubelet struct {
	BootID string
	// Heartbeat names its latest heartbeat. It is only ever compared.
	Heartbeat string
	// Heard is when that heartbeat came. It is zero if we did not see it come.
	Heard time.Time
}

// report returns what a witness last said of a ward's present epoch.
func (e *entry) report(ward watchdog.Record) (watchdog.Report, bool) {
	if e == nil {
		return watchdog.Report{}, false
	}
	for _, report := range e.record.State.Reports {
		if report.Node == ward.Node && report.Epoch == ward.State.Epoch {
			return report, true
		}
	}
	return watchdog.Report{}, false
}

// Missed reports whether more than half of an armed node's witnesses last said that they do not hear it.
// That is only a hint, since the reports may be old.
func (l *Ledger) Missed(node string) bool {
	record, _ := l.Record(node)
	missing := 0
	for _, name := range record.State.Witnesses {
		if _, reported := l.entries[name].report(record); reported {
			missing++
		}
	}
	return record.State.Phase == watchdog.Armed && missing >= watchdog.Majority(len(record.State.Witnesses))
}

// Lost reports whether an armed node has lost its permit, so that revoking its record costs nothing.
// Witnesses repeat their reports, so a caller that asks at each update needs no timer.
func (l *Ledger) Lost(now time.Time, node string, kubelet Kubelet) bool {
	e := l.entries[node]
	if e == nil || e.record.State.Phase != watchdog.Armed || e.record.Revoked() {
		return false
	}
	state := e.record.State
	// A kubelet outlives a frozen agent until the reset, and its next heartbeat would make the revocation void.
	if now.Sub(e.renewed) < state.ResetAfter || now.Sub(kubelet.Heard) < state.ResetAfter {
		return false
	}
	silent := 0
	for _, name := range state.Witnesses {
		if l.entries[name].gaveNoPermit(now, e.record) {
			silent++
		}
	}
	return silent >= watchdog.Majority(len(state.Witnesses))
}

// gaveNoPermit reports whether a witness is known not to have said yes to a ward for a whole permit.
func (e *entry) gaveNoPermit(now time.Time, ward watchdog.Record) bool {
	if e == nil {
		return false
	}
	if !e.offSince.IsZero() {
		return now.Sub(e.offSince) >= ward.State.ResetAfter
	}
	report, reported := e.report(ward)
	current := now.Sub(e.wrote) < watchdog.ReportLifetime && e.wrote.Sub(e.writingSince) >= shortestRun
	return reported && current && report.SinceYes >= ward.State.ResetAfter
}

// Verdict is what follows from a node's record. It is the zero value unless the record is revoked.
type Verdict struct {
	// Revoked is our first sight of the revocation.
	Revoked time.Time
	// ResetBy is when the revoked boot has ended for sure. It is zero while too few witnesses have acknowledged.
	ResetBy time.Time
	// Void says that the node may be running its next boot, so that the reset proves nothing.
	Void bool
	// HeardLate says that it is void by Kubelet.Heard, which does not last. The caller must set Revocation.Void.
	HeardLate bool
}

// Proves reports whether a consistent read of the record, sent at a time, is proof if it still shows the
// revocation. Until the reset, an agent whose record is deleted may disarm.
func (v Verdict) Proves(readSent time.Time) bool {
	return !v.Void && !v.ResetBy.IsZero() && !readSent.Before(v.ResetBy)
}

// VerdictOn returns what follows from a node's record.
func (l *Ledger) VerdictOn(node string, kubelet Kubelet) Verdict {
	e := l.entries[node]
	if e == nil || !e.record.Revoked() {
		return Verdict{}
	}
	state := e.record.State
	verdict := Verdict{Revoked: e.revoked}
	revocation := e.record.Revocation
	heardSince := state.BootID != kubelet.BootID || revocation.Heartbeat != kubelet.Heartbeat
	verdict.Void = revocation.Void || state.Outlived || heardSince

	lastPermit, known := e.lastPermit()
	if !known {
		return verdict
	}
	verdict.ResetBy = lastPermit.Add(watchdog.ResetBound(state.ResetAfter, state.Timeout))
	// A kubelet renews its Lease before it posts its boot ID. One that was heard long after its agent may thus
	// be that of the next boot, even if that was before the revocation.
	if kubelet.Heard.After(lastPermit.Add(watchdog.ResetBound(0, state.Timeout))) {
		verdict.Void = true
		verdict.HeardLate = true
	}
	return verdict
}

// lastPermit returns a time after which no permit of the revoked epoch can have begun.
func (e *entry) lastPermit() (at time.Time, known bool) {
	state := e.record.State
	needed := watchdog.Majority(len(state.Witnesses))
	sound := len(state.Witnesses) >= 2 && state.Timeout > 0 && state.ResetAfter > 0
	if !sound || len(e.acknowledged) < needed {
		return time.Time{}, false
	}
	var yeses []time.Time
	for _, lastYes := range e.acknowledged {
		yeses = append(yeses, lastYes)
	}
	slices.SortFunc(yeses, time.Time.Compare)
	// Any majority will do, so take the earliest.
	if lastYes := yeses[needed-1]; lastYes.After(e.renewed) {
		return lastYes, true
	}
	return e.renewed, true
}
