package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// flushAfter leaves a write time to land within the 5 s that a crash may cost.
	flushAfter = 3 * time.Second
	// refusedRest is the wait after a refusal, since an upgrade may run on old roles for long.
	refusedRest = 15 * time.Second
	// patience is how many requests in a row may fail before that is worth telling.
	patience = 5
	// unledMemory is how far back a standby remembers, to fill the gap between two leaders.
	unledMemory = 5 * time.Minute
	// sameMoment is how far apart two replicas may date one thing.
	sameMoment = 10 * time.Second
)

// Recorder keeps a Log in step with its record.
type Recorder struct {
	log   Log
	clock retry.Clock
	emit  journal.Stream
	// loaded says that the record is part of the Log, and so may be overwritten.
	leading, loaded, busy bool
	// unwritten is when the oldest entry came that no write has; zero if there is none.
	unwritten, notBefore time.Time
	problem              string
	failures             int
}

// NewRecorder returns a Recorder that has not read the record.
func NewRecorder(clock retry.Clock, emit journal.Stream) *Recorder {
	return &Recorder{clock: clock, emit: emit}
}

// Take is a journal.Stream.
func (r *Recorder) Take(t journal.Transition) {
	// A standby's blindness held nothing up.
	if r.leading = r.leading || t.Kind == journal.Led; t.Kind == journal.Renewed || t.Kind == journal.BlindnessEnded && !r.leading || !r.log.Take(t) {
		return
	}
	r.unwritten = cmp.Or(r.unwritten, t.At)
	if !r.leading && t.At.Sub(r.log.entries[0].at()) > 2*unledMemory {
		r.rebuild(records.History{}, func(e *records.Entry) bool { return t.At.Sub(e.At) < unledMemory })
	}
	r.log.trim()
}

// rebuild starts the Log from a History, and adds its own entries that keep accepts.
func (r *Recorder) rebuild(from records.History, keep func(*records.Entry) bool) {
	own := r.log
	r.log = Log{missing: from}
	r.log.missing.Entries = nil
	for _, e := range from.Entries {
		r.log.add(e)
	}
	for _, c := range own.entries {
		if e := c.entry(); keep(&e) {
			r.log.add(e)
		}
	}
}

// Next returns the read or write that is due, or nil.
func (r *Recorder) Next() *action.Request {
	switch now := r.clock.Now(); {
	case !r.leading || r.busy || now.Before(r.notBefore):
		return nil
	case !r.loaded:
		r.busy = true
		return &action.Request{Kind: action.ReadHistory}
	case now.Sub(r.unwritten) < flushAfter:
		return nil
	}
	return r.Flush()
}

// Flush returns the write of all that is unwritten, or nil.
func (r *Recorder) Flush() *action.Request {
	if !r.loaded || r.unwritten.IsZero() && !r.busy {
		return nil
	}
	r.busy, r.unwritten = true, time.Time{}
	return &action.Request{Kind: action.WriteHistory, History: r.log.Snapshot()}
}

// Done takes in the result of either.
func (r *Recorder) Done(result action.Result) {
	now, was, reading := r.clock.Now(), r.problem, result.Kind == action.ReadHistory
	r.busy, r.problem = false, ""
	switch {
	case errors.Is(result.Malformed, records.ErrOtherVersion):
		r.notBefore, r.problem = now.Add(refusedRest), "no history is kept: "+result.Malformed.Error()
	case result.Outcome == action.Refused:
		r.notBefore, r.problem = now.Add(refusedRest), "no history is kept until you apply manifests/rbac.yaml, or exempt it from what refuses it: "+result.Err.Error()
	case result.Outcome == action.OK || reading && result.Outcome == action.Missing:
		if r.failures = 0; reading {
			r.load(result)
		}
		return
	default:
		r.notBefore, r.problem = now.Add(max(time.Second, result.RetryAfter)), was
		if r.failures++; r.failures >= patience {
			r.problem = cmp.Or(was, fmt.Sprint("the history is behind, since its record cannot be written: ", result.Err))
		}
	}
	if r.unwritten = result.At.Add(-flushAfter); r.problem != was {
		r.emit(journal.Transition{Kind: journal.HistoryUnusable, Detail: r.problem})
	}
}

// load adds what this process has seen, but for what the previous leader saw too.
func (r *Recorder) load(result action.Result) {
	stored := *cmp.Or(result.StoredHistory, &records.History{})
	if result.Malformed != nil {
		stored.Lost = r.clock.Now().UTC().Truncate(time.Second)
	}
	stored.Dropped, stored.DroppedPods = joined(stored.Dropped, r.log.missing.Dropped), joined(stored.DroppedPods, r.log.missing.DroppedPods)
	told := map[subject]records.Entry{}
	for _, e := range stored.Entries {
		told[subjectOf(&e)] = e
	}
	r.rebuild(stored, func(e *records.Entry) bool {
		latest, known := told[subjectOf(e)]
		if known && observed(e.Code) && repeats(e, &latest) {
			return false
		}
		// All that follows news is news.
		delete(told, subjectOf(e))
		return true
	})
	r.loaded = true
	r.log.trim()
}

func joined(a, b records.Gap) records.Gap {
	return records.Gap{Count: a.Count + b.Count, Until: kube.Later(a.Until, b.Until)}
}

// repeats reports whether the latest stored entry on a subject has already told of one of ours.
func repeats(e, latest *records.Entry) bool {
	same := latest.Code == e.Code && latest.State == e.State
	switch {
	case e.At.Before(latest.At):
		return true
	case e.Code == records.PauseBegan:
		return same && latest.Until.Equal(e.Until)
	case e.Code == records.ZoneChanged || e.Code == records.HoldBegan:
		// A process that starts cold finds these anew.
		return same
	}
	return same && e.At.Sub(latest.At) <= sameMoment
}

// observed reports whether a standby sees such a thing happen too.
func observed(code records.Code) bool {
	return slices.Contains([]records.Code{
		records.NotReady, records.HeardAgain, records.Recovered, records.ZoneChanged, records.PauseBegan, records.PauseEnded, records.HoldBegan, records.HoldEnded,
	}, code)
}

// subject is what a run of entries is about, such as one zone's state.
type subject struct {
	code                 records.Code
	node, zone, selector string
	cause                records.Cause
}

func subjectOf(e *records.Entry) subject {
	began := map[records.Code]records.Code{records.PauseEnded: records.PauseBegan, records.HoldEnded: records.HoldBegan}
	return subject{cmp.Or(began[e.Code], e.Code), e.Node, e.Zone, e.Selector, e.Cause}
}

// Problem says why nothing is being kept; "" if it is.
func (r *Recorder) Problem() string { return r.problem }
