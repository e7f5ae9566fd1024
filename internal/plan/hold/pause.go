package hold

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// pauseTries is how often the pause record alone must fail before we go on without it.
const pauseTries = 10

// Pause is an operator's wish that nothing be tainted or deleted. Reading its record
// is also our ping of the API server.
type Pause struct {
	Env
	wholeCluster
	scoped *ScopedPauses
	// record is the latest one read, and inForce the same while it holds.
	record, inForce records.Pause
	// known says that record was read, or taken over from the previous leader.
	known    bool
	problem  string
	reading  retry.Reading
	failures int
	last     State
}

// Stops implements Hold.
func (*Pause) Stops() Work { return onDeleting }

// State implements Hold.
func (h *Pause) State(*liveness.TrackedNode) State { return h.last }

// Judge implements Hold.
func (h *Pause) Judge() bool {
	now, was := h.Monitor.Now(), h.inForce
	if h.inForce = h.record; !h.record.Active(now) {
		h.inForce = records.Pause{}
	}
	switch {
	case h.inForce == was:
		return false
	case h.record.Active(now):
		h.Emit(journal.Transition{Kind: journal.Paused, Pause: &records.ScopedPause{Pause: h.record}})
		h.last.Reason = h.record.Hold()
	default:
		h.Emit(journal.Transition{Kind: journal.Resumed, Pause: &records.ScopedPause{Pause: was}})
		h.last = State{Ended: now, Opens: now.Add(h.Monitor.TwoIntervals())}
	}
	return true
}

// Fresh reports whether the record was read just now.
func (h *Pause) Fresh() bool { return h.reading.Shows(time.Time{}, h.Monitor.Now()) }

// Failing reports whether the latest read gave no answer.
func (h *Pause) Failing() bool { return h.reading.Failures > 0 }

// Problems says why a record of pauses is being ignored.
func (h *Pause) Problems() []string {
	return slices.DeleteFunc([]string{h.problem, h.scoped.problem}, func(problem string) bool { return problem == "" })
}

// Done takes in a read of the record, and reports whether it counts as an answer.
func (h *Pause) Done(result action.Result) bool {
	if result.At.Before(h.reading.Asked) {
		return false
	}
	answered := h.Monitor.PingDone(result) && h.accepts(result)
	if answered {
		result.Outcome = action.OK
	} else if result.Answered() {
		result.Outcome = action.Failed
	}
	h.reading.Record(result, h.Monitor.Now(), h.Settings.Freshness)
	return answered
}

// accepts takes a failure for the best answer that we will get, but only after many:
// an API server that has just started denies access for a moment.
func (h *Pause) accepts(result action.Result) bool {
	both := h.scoped.take(result.Scoped) && result.Answered()
	if h.failures++; both {
		h.failures = 0
	}
	givenUp := h.failures >= pauseTries && (h.known || h.Settings.DryRun)
	if result.Answered() || givenUp {
		h.read(result)
	}
	if h.scoped.known = h.scoped.known || givenUp; both || givenUp {
		return true
	}
	if h.Monitor.Doubt(); h.failures == pauseTries {
		h.Emit(journal.Transition{Kind: journal.PauseUnusable, Err: result.Err,
			Detail: "neither it nor the status record can be read; no NoExecute taints and no deletions until one can"})
	}
	return false
}

func (h *Pause) read(result action.Result) {
	was := h.problem
	if h.problem = ""; result.Answered() {
		h.record, h.known = result.Pause, true
	} else {
		h.problem = "cannot read the pause record, so the last one read stands: " + result.Err.Error()
	}
	if result.Malformed != nil {
		h.problem = result.Malformed.Error()
	}
	if h.problem != was && h.problem != "" {
		h.Emit(journal.Transition{Kind: journal.PauseUnusable, Detail: h.problem})
	}
}
