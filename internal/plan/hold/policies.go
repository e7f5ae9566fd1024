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
	read, changed bool
	err           error
	last          State
}

var policiesAwaited = &records.Hold{Cause: records.Blind, Detail: "the policies are not read yet"}

// Stops implements Hold.
func (*Policies) Stops() Work { return onSilence | onDeleting }

// State implements Hold.
func (h *Policies) State(*liveness.TrackedNode) State {
	if !h.read && h.err == nil {
		return State{Reason: policiesAwaited}
	}
	return h.last
}

// Judge implements Hold.
func (h *Policies) Judge() (changed bool) {
	changed, h.changed = h.changed, false
	return changed
}

// Read reports whether the policies have been read once.
func (h *Policies) Read() bool { return h.read }

// Problem says why they cannot be read now; "" if they can.
func (h *Policies) Problem() string {
	switch {
	case h.err == nil:
		return ""
	case h.read:
		return "cannot read the policies, so the last ones read stand: " + h.err.Error()
	}
	return "cannot read the policies (is manifests/rbac-policies.yaml applied?): " + h.err.Error()
}

// Take takes in how a look at the policies ended.
func (h *Policies) Take(err error) {
	first, now := h.err == nil, h.Monitor.Now()
	if h.err, h.changed = err, true; err != nil && first {
		h.Emit(journal.Transition{Kind: journal.PoliciesUnreadable, Detail: h.Problem()})
	}
	switch {
	case h.read:
	case err != nil:
		h.last.Reason = &records.Hold{Cause: records.PoliciesUnreadable, Detail: h.Problem()}
	default:
		h.read, h.last = true, State{Ended: now, Opens: now.Add(h.Monitor.TwoIntervals())}
	}
}
