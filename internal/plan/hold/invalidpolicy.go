package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// invalidPolicy holds all that a policy could forbid, on the nodes of a policy that has a mistake.
// The correction changes their settings, so settingsChanged takes over from there.
type invalidPolicy struct{ singleNodes }

func (invalidPolicy) Stops() Work { return onSilence | onDeleting }

func (invalidPolicy) State(n *liveness.TrackedNode) State {
	if n.Settings.Invalid == "" {
		return State{}
	}
	return State{Reason: &records.Hold{
		Cause:  records.PolicyInvalid,
		Detail: "policy " + n.Settings.Policy + ", which may select it, is invalid: " + n.Settings.Invalid,
	}}
}
