package hold

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"

// settingsChanged gives a node whose settings have just changed time to return, and
// an operator time to undo a mistake, before the new ones cost it its pods.
type settingsChanged struct {
	Env
	singleNodes
}

func (settingsChanged) Stops() Work { return Tainting }

func (h settingsChanged) State(n *liveness.TrackedNode) State {
	v := h.settling(n.SettingsChanged, "its policy has just changed")
	if heard, _ := n.Heard(); n.Quiet() && heard.Before(n.SettingsChanged) {
		v.Reason = v.Lingering
	}
	return v
}
