package hold

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"

// resettled gives a node whose settings have just changed time to return, and
// an operator time to undo a mistake, before the new ones cost it its pods.
type resettled struct {
	Env
	singleNodes
}

func (resettled) Stops() Work { return Tainting }

func (h resettled) Verdict(n *liveness.Node) Verdict {
	v := h.settling(n.Resettled, "its policy has just changed")
	if heard, _ := n.Heard(); n.Quiet() && heard.Before(n.Resettled) {
		v.Reason = v.Lingering
	}
	return v
}
