package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Policies holds all that a policy could forbid, until the policies have been read once.
type Policies struct {
	Env
	wholeCluster
	// read says that the policies have been read once, and err why the latest read failed.
	read bool
	err  error
	// changed says that there has been a read since the last call of Update.
	changed bool
	state   State
}

var policiesAwaited = &records.Hold{Cause: records.Blind, Detail: "the policies are not read yet"}

// Stops implements Hold.
func (*Policies) Stops() Work { return onSilence | onDeleting }

// State implements Hold.
func (h *Policies) State(*liveness.TrackedNode) State {
	if !h.read && h.err == nil {
		return State{Reason: policiesAwaited}
	}
	return h.state
}

// Update implements Hold.
func (h *Policies) Update() bool {
	changed := h.changed
	h.changed = false
	return changed
}

// Read reports whether the policies have been read once.
func (h *Policies) Read() bool { return h.read }

// Problem says why the policies cannot be read now; "" if they can.
func (h *Policies) Problem() string {
	switch {
	case h.err == nil:
		return ""
	case h.read:
		return "cannot read the policies, so the last ones read still apply: " + h.err.Error()
	}
	return "cannot read the policies (is manifests/rbac.yaml applied?): " + h.err.Error()
}

// Take takes in the outcome of a read of the policies.
func (h *Policies) Take(err error) {
	startsFailing := err != nil && h.err == nil
	h.err = err
	h.changed = true
	if startsFailing {
		h.Emit(journal.Transition{Kind: journal.PoliciesUnreadable, Detail: h.Problem()})
	}
	if h.read {
		return
	}
	if err != nil {
		h.state.Reason = &records.Hold{Cause: records.PoliciesUnreadable, Detail: h.Problem()}
		return
	}
	now := h.Monitor.Now()
	h.read = true
	h.state = State{Ended: now, BacklogStarts: now.Add(h.Monitor.TwoIntervals())}
}
