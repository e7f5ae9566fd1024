package hold

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

// Handover is the hold at the start of a leader's term. Evictions that came due while nobody led are overdue. The
// new leader also reads the previous one's status record, to learn of holds that began before it could see them.
type Handover struct {
	Env
	wholeCluster
	pauses *Pauses
	mass   *massSilence

	// began is the start of the term.
	began time.Time
	// pending says that the status record is yet to be read, and may still tell us something.
	pending bool
	reading retry.Reading
	// massSilenceSuspected is when the nodes last looked as they would in a mass silence that we did not see begin.
	massSilenceSuspected reachability.Stamp
	state                State
}

var statusNotRead = &records.Hold{
	Cause:  records.Blind,
	Detail: "the new leader has not yet read what the last one had on hold",
}

// Begin starts the term.
func (h *Handover) Begin() {
	now := h.Monitor.Now()
	timeToReturn := h.Monitor.TwoIntervals()
	h.began = now
	h.massSilenceSuspected = h.Monitor.Stamp()
	h.pending = !h.Settings.DryRun
	h.state = State{
		// A process that has just started cannot yet tell which kubelets are on their way back.
		Ended:         kube.Later(now, h.Monitor.Synced().Add(timeToReturn)),
		BacklogStarts: now.Add(timeToReturn),
	}
}

// Began returns when the term began. It is zero on a standby.
func (h *Handover) Began() time.Time { return h.began }

// Pending reports whether the status record is still wanted, and so must not be overwritten.
func (h *Handover) Pending() bool { return h.pending }

// Stops implements Hold.
func (*Handover) Stops() Work { return onSilence }

// State implements Hold.
func (h *Handover) State(*liveness.TrackedNode) State { return h.state }

// Update holds while the unread status record might show a mass silence. It gives the record up once that can tell
// us nothing that matters.
func (h *Handover) Update() bool {
	before := h.state.Reason
	h.state.Reason = nil
	if h.pending {
		h.watchForMassSilence()
		if h.recordMayShowMassSilence() {
			h.state.Reason = statusNotRead
		} else if h.pauses.known() {
			h.pending = false
		}
	}
	return h.state.Reason != before
}

// watchForMassSilence notes whether enough nodes are silent for a hold that began as long ago as one can last.
func (h *Handover) watchForMassSilence() {
	earliestStart := h.Monitor.Now().Add(-h.Settings.MassSilenceHold.Duration)
	if h.mass.enabled() && h.mass.shareReached(earliestStart) {
		h.massSilenceSuspected = h.Monitor.Stamp()
	}
}

// recordMayShowMassSilence reports whether the previous leader may have had a hold that is still on, or ending.
func (h *Handover) recordMayShowMassSilence() bool {
	anyWouldBeOver := h.Monitor.Now().Sub(h.began) >= h.Settings.MassSilenceHold.Duration
	if !h.mass.enabled() || anyWouldBeOver {
		return false
	}
	return h.Monitor.Since(h.massSilenceSuspected) <= h.Monitor.TwoIntervals()
}

// Next returns the read of the status record, or nil.
func (h *Handover) Next() *action.Request {
	if !h.pending || !h.reading.Idle(h.Monitor) {
		return nil
	}
	h.reading.Send(h.Monitor.Now())
	return &action.Request{Kind: action.ReadStatus}
}

// Done takes in the result of that read.
func (h *Handover) Done(result action.Result) {
	h.reading.Record(result, h.Monitor.Now(), 0)
	if !result.Answered() || !h.pending {
		return
	}
	recorded := result.StatusReply().Status
	if recorded == nil {
		recorded = &records.Status{}
	}
	h.pending = false
	h.pauses.inherit(recorded)
	h.Inherit(recorded)
}

// Inherit takes over a mass silence that a status record shows.
func (h *Handover) Inherit(recorded *records.Status) {
	for _, hold := range recorded.Holds {
		if hold.Cause == records.MassSilence {
			h.mass.inherit(hold)
		}
	}
}
