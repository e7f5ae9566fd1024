package hold

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"

// settingsChanged gives an operator time to undo a change of policy or of labels before the new settings cost a
// node its pods. Marks wait too, because only the kubelet can make a pod Ready again.
type settingsChanged struct {
	Env
	singleNodes
}

// Stops needs no Evicting: what the change has made due is overdue, and so waits in the backlog.
func (settingsChanged) Stops() Work { return Marking | Tainting }

func (h settingsChanged) State(n *liveness.TrackedNode) State {
	state := h.settling(n.SettingsChanged, "its policy has just changed")
	heard, _ := n.Heard()
	silentSinceBefore := n.Quiet() && heard.Before(n.SettingsChanged)
	if silentSinceBefore {
		// The marks and the taint wait for as long as the overdue evictions do.
		state.Reason = state.BacklogReason
	}
	return state
}
