// Package manager is the manager's side of the watchdog protocol. It is handed the time and does no I/O.
//
// A Ledger follows all records. It says when one should be revoked, and when a revoked machine has reset
// (proof.go). Assign chooses the witnesses (assign.go).
package manager

import (
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// Ledger is the records, and when each thing in them was first seen. That is never earlier than it happened.
//
// It takes in only the watch, and no answers to writes, so it always shows all records as of one moment.
type Ledger struct {
	entries map[string]*entry
}

type entry struct {
	record watchdog.Record
	// renewed is our first sight of the record's latest renewal, and revoked of its revocation.
	renewed, revoked time.Time
	// acknowledged has, for the witnesses that have acknowledged, a time after which they said no yes.
	acknowledged map[string]time.Time

	// wrote is when the watch showed the agent's latest write, and writingSince the first of that run of writes.
	// Both are zero if a list showed it, since it may then be of any age.
	wrote, writingSince time.Time
	// seen is our first sight of that write.
	seen time.Time
	// offSince is since when the agent's machine is known to be off; zero if it is not.
	offSince time.Time
}

// NewLedger returns a Ledger with no records.
func NewLedger() *Ledger { return &Ledger{entries: map[string]*entry{}} }

// Record returns a node's record, if it has one.
func (l *Ledger) Record(node string) (watchdog.Record, bool) {
	e := l.entries[node]
	if e == nil {
		return watchdog.Record{}, false
	}
	return e.record, true
}

// Nodes returns the names of all records, in order.
func (l *Ledger) Nodes() []string { return slices.Sorted(maps.Keys(l.entries)) }

// Observe takes in an update that arrived at a time. It returns the nodes for which something may have changed.
func (l *Ledger) Observe(now time.Time, update watchdog.Update) (affected []string) {
	before := l.entries
	if update.Complete {
		affected = l.Nodes()
		l.entries = map[string]*entry{}
	}
	for _, record := range update.Records {
		e := before[record.Node]
		if e == nil || e.record.UID != record.UID {
			e = &entry{}
		}
		affected = append(affected, record.Node)
		for _, report := range slices.Concat(e.record.State.Reports, record.State.Reports) {
			affected = append(affected, report.Node)
		}
		if update.Gone {
			delete(l.entries, record.Node)
			continue
		}
		e.take(now, record, update.Complete)
		l.entries[record.Node] = e
	}
	if !update.Gone {
		for _, record := range update.Records {
			l.takeAcknowledgements(l.entries[record.Node])
		}
	}
	return affected
}

func (e *entry) take(now time.Time, record watchdog.Record, listed bool) {
	old, state := e.record.State, record.State
	isNew := e.record.Version == 0
	e.record = record
	if isNew || state.Epoch != old.Epoch || state.Phase != old.Phase || state.Renewals != old.Renewals {
		e.renewed = now
	}
	if !record.Revoked() || state.Epoch != old.Epoch {
		e.revoked = time.Time{}
		e.acknowledged = nil
	}
	if record.Revoked() && e.revoked.IsZero() {
		e.revoked = now
		e.acknowledged = map[string]time.Time{}
	}

	if !isNew && state.Serial == old.Serial {
		return
	}
	e.seen = now
	e.offSince = time.Time{}
	if listed {
		e.wrote, e.writingSince = time.Time{}, time.Time{}
		return
	}
	if now.Sub(e.wrote) > longestGapInRun {
		e.writingSince = now
	}
	e.wrote = now
}

func (l *Ledger) takeAcknowledgements(witness *entry) {
	for _, report := range witness.record.State.Reports {
		ward := l.entries[report.Node]
		if report.Acknowledged && ward != nil && ward.record.State.Epoch == report.Epoch {
			ward.acknowledge(witness.record.Node, witness.seen.Add(-max(report.SinceYes, 0)))
		}
	}
}

// acknowledge notes that a witness has said no yes since a time, and never will. That stays true, so the
// earliest such time stands.
func (e *entry) acknowledge(witness string, lastYes time.Time) {
	if e.revoked.IsZero() || !slices.Contains(e.record.State.Witnesses, witness) {
		return
	}
	known, has := e.acknowledged[witness]
	if !has || lastYes.Before(known) {
		e.acknowledged[witness] = lastYes
	}
}

// WitnessIsOff takes in that one of a node's witnesses was off, or had been reset, at some moment between two
// times. After the node's revocation that counts as acknowledging a yes at the later of them: whatever starts on
// that machine afterwards sees the revocation before it says yes.
func (l *Ledger) WitnessIsOff(node, witness string, from, to time.Time) {
	if w := l.entries[witness]; w != nil && w.offSince.IsZero() && from.After(w.seen) {
		w.offSince = to
	}
	if e := l.entries[node]; e != nil && !from.Before(e.revoked) {
		e.acknowledge(witness, to)
	}
}
