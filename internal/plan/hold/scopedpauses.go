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
	// recorded are the pauses as last read, and inForce those that the cache has been told of.
	recorded, inForce []records.ScopedPause
	// known says that recorded was read, or taken over from the previous leader.
	known bool
	// readable says that the latest read worked, and problem what was wrong with it or with the record.
	readable bool
	problem  string
}

// Stops implements Hold.
func (*ScopedPauses) Stops() Work { return onDeleting }

// Covers implements Hold.
func (*ScopedPauses) Covers(n *liveness.TrackedNode) bool {
	return n != nil && (n.Pause != nil || !n.Unpaused.IsZero())
}

// State implements Hold.
func (h *ScopedPauses) State(n *liveness.TrackedNode) State {
	state := h.settling(n.Unpaused, "its pause has just ended")
	if n.Pause != nil {
		state.Reason = n.Pause.Hold()
	}
	return state
}

// Judge tells the cache, which knows the nodes that each pause covers, of the pauses that begin and end.
func (h *ScopedPauses) Judge() bool {
	now := h.Monitor.Now()
	h.recorded = slices.DeleteFunc(h.recorded, func(p records.ScopedPause) bool { return !now.Before(p.Until) })
	if slices.Equal(h.recorded, h.inForce) {
		return false
	}
	h.emitChanges(h.inForce, h.recorded)
	h.inForce = slices.Clone(h.recorded)
	h.Cache.SetPauses(h.inForce, now)
	return true
}

func (h *ScopedPauses) emitChanges(before, after []records.ScopedPause) {
	for _, p := range after {
		if !slices.Contains(before, p) {
			h.Emit(journal.Transition{Kind: journal.ScopePaused, Pause: &p})
		}
	}
	for _, p := range before {
		if !slices.ContainsFunc(after, p.SameScope) {
			h.Emit(journal.Transition{Kind: journal.ScopeResumed, Pause: &p})
		}
	}
}

// InForce returns the pauses that hold, and whether we can read their record.
func (h *ScopedPauses) InForce() (pauses []records.ScopedPause, readable bool) {
	return h.inForce, h.readable
}

// take takes in a read of the record, and reports whether it worked.
func (h *ScopedPauses) take(read action.ScopedPauses) bool {
	h.readable = read.Err == nil
	if h.readable {
		h.recorded = slices.Clone(read.Pauses)
		h.known = true
	}
	problem := scopedPausesProblem(read)
	if problem != "" && problem != h.problem {
		h.Emit(journal.Transition{Kind: journal.PauseUnusable, Detail: problem})
	}
	h.problem = problem
	return h.readable
}

func scopedPausesProblem(read action.ScopedPauses) string {
	switch {
	case read.Err != nil:
		return "cannot read the scoped pauses, so the last ones read stand: " + read.Err.Error()
	case read.Malformed != nil:
		return read.Malformed.Error()
	}
	return ""
}
