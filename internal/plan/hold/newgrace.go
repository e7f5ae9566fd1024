package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// newGrace spares a node that is still down just after a full disruption, because zones come back one after another.
type newGrace struct {
	Env
	singleNodes
}

func (newGrace) Stops() Work { return Tainting | Evicting }

func (h newGrace) State(n *liveness.TrackedNode) State {
	ends, left := h.Liveness.NewGrace(n)
	state := State{Ended: ends}
	if left > 0 {
		state.Reason = &records.Hold{
			Cause:  records.FullDisruption,
			Detail: "all nodes were down until just now, so each gets a new grace period",
			Until:  h.Monitor.Now().Add(left),
		}
	}
	return state
}
