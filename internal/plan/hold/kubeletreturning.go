package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// kubeletReturning keeps the pods of an Unknown node whose kubelet is heard again. A kubelet renews its Lease
// within seconds of its return, but may take over a minute to post its status.
type kubeletReturning struct {
	Env
	singleNodes
}

func (kubeletReturning) Stops() Work { return Evicting }

func (h kubeletReturning) State(n *liveness.TrackedNode) State {
	comeback := n.Comeback()
	state := State{Ended: comeback.Ended, BacklogStarts: comeback.Lingers}
	if !comeback.Until.IsZero() {
		state.Reason = &records.Hold{
			Cause:  records.Returning,
			Detail: "its kubelet is heard again, and gets time to post its status",
			Until:  comeback.Until,
		}
	} else if h.Monitor.Now().Before(state.BacklogStarts) {
		state.BacklogReason = &records.Hold{
			Cause:  records.Returning,
			Detail: "its kubelet is back, and gets time to become Ready",
			Until:  state.BacklogStarts,
		}
	}
	return state
}
