package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// flushAfter leaves a write time to land within the 5 s of history that a crash may cost.
	flushAfter = 3 * time.Second
	// refusedDelay is the wait after a refusal, which lasts until an operator acts.
	refusedDelay = 15 * time.Second
	// failuresToReport is how many requests in a row must fail before that is a Problem.
	failuresToReport = 5
	// standbyMemory is how far back a standby remembers, to fill the gap between two leaders.
	standbyMemory = 5 * time.Minute
)

// phase is how far a Recorder has come. It only moves forward.
type phase uint8

const (
	// standby keeps recent entries in memory, and sends no request.
	standby phase = iota
	// loading follows winning the election. The record must be read before it may be overwritten.
	loading
	// recording follows that read. The Log includes the record, and is written whenever it has changed.
	recording
)

// Recorder keeps the history record in step with a Log.
type Recorder struct {
	log   Log
	clock retry.Clock
	emit  journal.Stream
	phase phase

	inFlight bool
	// unwrittenSince is the time of the oldest entry that no write includes. It is zero if there is none.
	unwrittenSince time.Time
	notBefore      time.Time
	failures       int
	problem        string
}

// NewRecorder returns the Recorder of a standby.
func NewRecorder(clock retry.Clock, emit journal.Stream) *Recorder {
	return &Recorder{clock: clock, emit: emit}
}

// Problem says why the history is not being kept, or returns "" if it is.
func (r *Recorder) Problem() string { return r.problem }

// Take adds a transition to the history. It is a journal.Stream.
func (r *Recorder) Take(t journal.Transition) {
	if t.Kind == journal.Led && r.phase == standby {
		r.phase = loading
	}
	// A standby's blindness held nothing up.
	standbyWasBlind := t.Kind == journal.BlindnessEnded && r.phase == standby
	if standbyWasBlind || t.Kind == journal.Renewed {
		return
	}
	changed := r.log.Take(t)
	if !changed {
		return
	}
	if r.unwrittenSince.IsZero() {
		r.unwrittenSince = t.At
	}
	if r.phase == standby {
		r.forgetOldEntries(t.At)
	}
	r.log.trim()
}

// forgetOldEntries lets entries reach twice standbyMemory, so that the Log is seldom rebuilt.
func (r *Recorder) forgetOldEntries(now time.Time) {
	if now.Sub(r.log.entries[0].at()) <= 2*standbyMemory {
		return
	}
	recent := slices.DeleteFunc(r.log.unpacked(), func(e records.Entry) bool { return now.Sub(e.At) >= standbyMemory })
	r.log = logOf(records.History{Entries: recent})
}

// Next returns the read or write that is due, or nil.
func (r *Recorder) Next() *action.Request {
	now := r.clock.Now()
	if r.phase == standby || r.inFlight || now.Before(r.notBefore) {
		return nil
	}
	if r.phase == loading {
		r.inFlight = true
		return &action.Request{Kind: action.ReadHistory}
	}
	if now.Sub(r.unwrittenSince) < flushAfter {
		return nil
	}
	return r.Flush()
}

// Flush returns the write of the whole Log, due or not. It returns nil if the record is known to be up to date,
// or has not been read.
func (r *Recorder) Flush() *action.Request {
	upToDate := r.unwrittenSince.IsZero() && !r.inFlight
	if r.phase != recording || upToDate {
		return nil
	}
	r.inFlight = true
	r.unwrittenSince = time.Time{}
	return &action.Request{Kind: action.WriteHistory, Body: action.HistoryWrite{History: r.log.Snapshot()}}
}

// Done records the result of a read or a write.
func (r *Recorder) Done(result action.Result) {
	r.inFlight = false
	noRecordYet := result.Kind == action.ReadHistory && result.Outcome == action.Missing
	malformed := result.HistoryReply().Malformed
	switch {
	case errors.Is(malformed, records.ErrOtherVersion):
		r.retryLater(result, refusedDelay)
		r.report("no history is kept: " + malformed.Error())
	case result.Outcome == action.Refused:
		r.retryLater(result, refusedDelay)
		r.report("no history is kept until you apply manifests/rbac.yaml, or exempt it from what refuses it: " +
			result.Err.Error())
	case result.Outcome == action.OK || noRecordYet:
		r.succeeded(result)
	default:
		r.failed(result)
	}
}

func (r *Recorder) succeeded(result action.Result) {
	r.failures = 0
	r.problem = ""
	if result.Kind == action.ReadHistory {
		r.load(result.HistoryReply())
	}
}

func (r *Recorder) failed(result action.Result) {
	r.retryLater(result, max(time.Second, result.RetryAfter))
	r.failures++
	if r.failures >= failuresToReport && r.problem == "" {
		r.report(fmt.Sprint("the history is behind, since its record cannot be written: ", result.Err))
	}
}

// retryLater makes a write due as soon as the delay is over.
func (r *Recorder) retryLater(result action.Result, delay time.Duration) {
	r.notBefore = r.clock.Now().Add(delay)
	r.unwrittenSince = result.At.Add(-flushAfter)
}

func (r *Recorder) report(problem string) {
	if problem == r.problem {
		return
	}
	r.problem = problem
	r.emit(journal.Transition{Kind: journal.HistoryUnusable, Detail: problem})
}

func (r *Recorder) load(read action.HistoryReply) {
	var stored records.History
	if read.History != nil {
		stored = *read.History
	}
	if read.Malformed != nil {
		stored.Lost = r.clock.Now().UTC().Truncate(time.Second)
	}
	r.log = merge(stored, &r.log)
	r.log.trim()
	r.phase = recording
}
