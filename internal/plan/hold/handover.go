package hold

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

// Handover is the start of a term. What came due while nobody led is overdue, and a new
// leader reads the status record to learn of holds that began before it could see them.
type Handover struct {
	Env
	wholeCluster
	pause    *Pause
	policies *Policies
	mass     *massSilence

	began reachability.Stamp
	// doubted is when the unread record might last have shown a running mass silence.
	doubted reachability.Stamp
	pending bool
	reading retry.Reading
	// budgetWaits has each node's wait for a disruption budget.
	budgetWaits map[string]records.Hold
	last        State
}

var unread = &records.Hold{Cause: records.Blind, Detail: "the previous leader's holds are not read yet"}

// Begin starts the term.
func (h *Handover) Begin() {
	now, wait := h.Monitor.Now(), h.Monitor.TwoIntervals()
	// A process that starts cold cannot yet tell which kubelets are on their way back.
	h.last = State{Ended: kube.Later(now, h.Monitor.Synced().Add(wait)), Opens: now.Add(wait)}
	h.began, h.doubted, h.pending = h.Monitor.Stamp(), h.Monitor.Stamp(), !h.Settings.DryRun
	if h.pending && !h.pause.scoped.readable {
		// As a standby it may have given up on their record, and the previous leader may have read it.
		h.pause.scoped.known, h.pause.failures, h.pause.reading = false, 0, retry.Reading{}
	}
}

// Began returns when the term began; zero on a standby.
func (h *Handover) Began() time.Time { return h.began.At }

// Pending reports whether the status record is still wanted, and so must not be overwritten.
func (h *Handover) Pending() bool { return h.pending }

// BudgetWait returns the previous leader's wait for a budget on a node; zero if it had none.
func (h *Handover) BudgetWait(node string) records.Hold { return h.budgetWaits[node] }

// Stops implements Hold.
func (*Handover) Stops() Work { return onSilence }

// State implements Hold.
func (h *Handover) State(*liveness.TrackedNode) State { return h.last }

// Judge stops asking once the record can tell us nothing that matters.
func (h *Handover) Judge() bool {
	was := h.last.Reason
	if h.last.Reason = nil; h.pending {
		if h.mayHideMassSilence() {
			h.last.Reason = unread
		}
		young := h.Monitor.Since(h.began) <= h.Monitor.TwoIntervals()
		h.pending = h.last.Reason != nil || !h.pause.known || !h.pause.scoped.known || young && (!h.policies.read || h.PolicySet.WaitsForBudgets())
	}
	return h.last.Reason != was
}

// mayHideMassSilence reports whether the record might show a hold that runs, or that waits for the last nodes.
func (h *Handover) mayHideMassSilence() bool {
	now, longest := h.Monitor.Now(), h.Settings.MassSilenceHold.Duration
	if h.Settings.MassSilenceThreshold == 0 || now.Sub(h.began.At) >= longest {
		return false
	}
	if h.mass.shareReached(now.Add(-longest)) {
		h.doubted = h.Monitor.Stamp()
	}
	return h.Monitor.Since(h.doubted) <= h.Monitor.TwoIntervals()
}

// Next returns the read of the status record, or nil.
func (h *Handover) Next() *action.Request {
	if !h.pending || !h.reading.Idle(h.Monitor) {
		return nil
	}
	h.reading.Send(h.Monitor.Now())
	return &action.Request{Kind: action.ReadStatus}
}

// Done takes in its result.
func (h *Handover) Done(result action.Result) {
	if h.reading.Record(result, h.Monitor.Now(), 0); !result.Answered() || !h.pending {
		return
	}
	recorded := cmp.Or(result.Recorded, &records.Status{})
	for _, hold := range recorded.Holds {
		if hold.Cause == records.Paused && !h.pause.known {
			h.pause.record = hold.Pause()
		}
	}
	if scoped := h.pause.scoped; !scoped.known {
		scoped.recorded, scoped.known = slices.Clone(recorded.ScopedPauses), true
	}
	h.pending, h.pause.known = false, true
	h.Inherit(recorded)
}

// Inherit takes over the waits that a status record shows to be running.
func (h *Handover) Inherit(recorded *records.Status) {
	for _, hold := range recorded.Holds {
		if hold.Cause == records.MassSilence {
			h.mass.adopt(hold)
		}
	}
	h.budgetWaits = map[string]records.Hold{}
	// A leader rewrites its record at least this often, so nobody led for the rest.
	unled := max(h.Monitor.Now().Sub(recorded.Updated.Add(records.Refresh)), 0)
	for _, n := range recorded.Nodes {
		if n.Held != nil && n.Held.Cause == records.Budget && !n.Held.Until.IsZero() {
			h.budgetWaits[n.Name] = records.Hold{Since: n.Held.Since, Until: n.Held.Until.Add(unled)}
		}
	}
}
