package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// podsUnknown holds a node whose pods we have yet to see, which is not to have none.
type podsUnknown struct {
	Env
	singleNodes
}

var unlisted = &records.Hold{Cause: records.Blind, Detail: "its pods could not be listed yet"}

func (podsUnknown) Stops() Work { return Marking | Evicting | EvictingForOthers | Draining }

func (h podsUnknown) State(n *liveness.TrackedNode) (v State) {
	unknown, ended := h.PodWatch.Unknown(n.Name)
	if v.Ended = ended; unknown {
		v.Reason = unlisted
	}
	return v
}
