package hold

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// ScopedPauses holds the nodes that an operator has paused by name or by selector.
// Their record is read together with that of the plain Pause.
type ScopedPauses struct {
	Env
	recorded, inForce []records.ScopedPause
	// known says that recorded was read, or taken over from the previous leader.
	known, readable bool
	problem         string
}

// Stops implements Hold.
func (*ScopedPauses) Stops() Work { return onDeleting }

// Covers implements Hold.
func (*ScopedPauses) Covers(n *liveness.TrackedNode) bool {
	return n != nil && (n.Pause != nil || !n.Unpaused.IsZero())
}

// State implements Hold.
func (h *ScopedPauses) State(n *liveness.TrackedNode) State {
	v := h.settling(n.Unpaused, "its pause has just ended")
	if n.Pause != nil {
		v.Reason = n.Pause.Hold()
	}
	return v
}

// Judge tells the inventory, which knows whom each pause covers, of those that begin and end.
func (h *ScopedPauses) Judge() bool {
	now, was := h.Monitor.Now(), h.inForce
	h.recorded = slices.DeleteFunc(h.recorded, func(p records.ScopedPause) bool { return !now.Before(p.Until) })
	if slices.Equal(h.recorded, was) {
		return false
	}
	h.inForce = slices.Clone(h.recorded)
	for _, p := range h.inForce {
		if !slices.Contains(was, p) {
			h.Emit(journal.Transition{Kind: journal.ScopePaused, Pause: &p})
		}
	}
	for _, p := range was {
		if !slices.ContainsFunc(h.inForce, p.SameScope) {
			h.Emit(journal.Transition{Kind: journal.ScopeResumed, Pause: &p})
		}
	}
	h.Cache.SetPauses(h.inForce, now)
	return true
}

// InForce returns the pauses that hold, and whether we can read their record.
func (h *ScopedPauses) InForce() (pauses []records.ScopedPause, readable bool) {
	return h.inForce, h.readable
}

// take reports whether a read will do for a second look. A refusal does, once we
// know of the previous leader's pauses: most clusters never grant this right.
func (h *ScopedPauses) take(read action.ScopedPauses) bool {
	was := h.problem
	switch h.problem = ""; {
	case read.Malformed != nil:
		h.problem = read.Malformed.Error()
		fallthrough
	case read.Err == nil:
		h.recorded, h.known, h.readable = slices.Clone(read.Pauses), true, true
	case len(h.inForce) > 0:
		h.problem = "cannot read the scoped pauses, so the last ones read stand: " + read.Err.Error()
	}
	if h.problem != was && h.problem != "" {
		h.Emit(journal.Transition{Kind: journal.PauseUnusable, Detail: h.problem})
	}
	h.readable = h.readable && !read.Refused
	return read.Err == nil || read.Refused && (h.known || h.Settings.DryRun)
}
