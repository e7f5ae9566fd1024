package hold

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// longerGrace holds a node that was marked under a shorter grace period than it has now:
// its policy has changed, or could not be read at the time.
type longerGrace struct {
	Env
	singleNodes
}

func (longerGrace) Stops() Work { return Marking | Tainting | Evicting }

func (h longerGrace) State(n *liveness.TrackedNode) State {
	markedByUs := n.State() == liveness.Confirmed && !n.FoundUnknown()
	// A node that never posted its status was marked under its start-up grace period, and rightly.
	neverPosted := n.Object.Heartbeat.IsZero()
	if !markedByUs || neverPosted {
		return State{}
	}
	left := n.Grace() - h.Liveness.Silence(n)
	if left <= 0 {
		return State{}
	}
	return State{Reason: &records.Hold{
		Cause:  records.LongerGrace,
		Detail: "its grace period has grown since it was marked",
		Until:  h.Monitor.Now().Add(left),
	}}
}
