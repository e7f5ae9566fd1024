package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// podsUnknown holds a node whose pods we have yet to see. That is not the same as a node without pods.
type podsUnknown struct {
	Env
	singleNodes
}

var podsNotListed = &records.Hold{Cause: records.Blind, Detail: "the manager has yet to list its pods"}

func (podsUnknown) Stops() Work { return Marking | Evicting | EvictingForOthers | Draining }

func (h podsUnknown) State(n *liveness.TrackedNode) State {
	unknown, ended := h.PodWatch.Unknown(n.Name)
	state := State{Ended: ended}
	if unknown {
		state.Reason = podsNotListed
	}
	return state
}
