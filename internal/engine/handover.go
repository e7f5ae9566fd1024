package engine

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// handover is a new leader's reading of the status record, from which it learns
// of holds that began before it could see them. Until then it writes no record.
type handover struct {
	pending bool
	began   health.Stamp
	reading reading
	// budgetWaits has the end of each node's wait for a disruption budget.
	budgetWaits map[string]time.Time
}

// judgeHandover stops asking once the record can tell us nothing that matters.
func (e *Engine) judgeHandover() {
	h := &e.handover
	h.pending = h.pending &&
		(!e.holds.pauseKnown || e.massSilenceMayRun() || e.settings.DisruptionBudgetWait.Duration > 0 && e.justBeganLeading())
}

func (e *Engine) justBeganLeading() bool {
	return e.sight.Since(e.handover.began, e.now) <= e.twoIntervals()
}

// massSilenceMayRun reports whether the previous leader may have recorded a hold that still runs.
func (e *Engine) massSilenceMayRun() bool {
	longest := e.settings.MassSilenceHold.Duration
	return e.settings.MassSilenceThreshold > 0 && e.now.Sub(e.handover.began.At) < longest &&
		(e.justBeganLeading() || e.massIsSilent(e.now.Add(-longest)))
}

func (e *Engine) nextHandover() (action.Request, bool) {
	h := &e.handover
	if !h.pending || h.reading.busy || e.backedOff(&h.reading.retry) {
		return none()
	}
	h.reading.busy = true
	return action.Request{Kind: action.ReadStatus}, true
}

func (e *Engine) handoverDone(result action.Result) {
	h, mass := &e.handover, &e.holds.mass
	if h.reading.record(result, e.now, 0); !result.Answered() || !h.pending {
		return
	}
	recorded := cmp.Or(result.Recorded, &records.Status{})
	for _, hold := range recorded.Holds {
		running := !hold.Since.IsZero() && e.now.Sub(hold.Since) < e.settings.MassSilenceHold.Duration
		switch {
		case hold.Cause == records.Paused && !e.holds.pauseKnown:
			e.holds.pause = hold.Pause()
		case hold.Cause == records.MassSilence && e.settings.MassSilenceThreshold > 0 && running && hold.Since.Before(cmp.Or(mass.since, e.now)):
			mass.since, mass.adopted = e.now.Add(-e.now.Sub(hold.Since)), e.sight.Stamp(e.now)
		}
	}
	h.pending, e.holds.pauseKnown, h.budgetWaits = false, true, map[string]time.Time{}
	// A leader rewrites its record at least this often, so nobody led for the rest.
	unled := max(e.now.Sub(recorded.Updated.Add(records.Refresh)), 0)
	for _, n := range recorded.Nodes {
		if n.Held != nil && n.Held.Cause == records.Budget && !n.Held.Until.IsZero() {
			h.budgetWaits[n.Name] = n.Held.Until.Add(unled)
		}
	}
}
