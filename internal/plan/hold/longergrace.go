package hold

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// longerGrace holds a node that was marked under a shorter grace period than it has now:
// its policy has changed, or could not be read at the time.
type longerGrace struct {
	Env
	singleNodes
}

func (longerGrace) Stops() Work { return Marking | Tainting | Evicting }

func (h longerGrace) State(n *liveness.TrackedNode) State {
	silence, known := h.silenceOfMarked(n)
	// A node that never posted its status was marked under its start-up grace period, and rightly.
	neverPosted := n.Object.Heartbeat.IsZero()
	if !known || neverPosted {
		return State{}
	}
	left := n.Grace() - silence
	if left <= 0 {
		return State{}
	}
	return State{Reason: &records.Hold{
		Cause:  records.LongerGrace,
		Detail: "its grace period was raised after it went Unknown, and the new one is not over",
		Until:  h.Monitor.Now().Add(left),
	}}
}

// silenceOfMarked returns for how long a node that is marked Unknown has been silent, if that is known.
func (h longerGrace) silenceOfMarked(n *liveness.TrackedNode) (silence time.Duration, known bool) {
	silence = h.Liveness.Silence(n)
	if !n.FoundUnknown() {
		return silence, n.State() == liveness.Confirmed
	}
	if n.Settings.Policy == "" || n.Lease == nil {
		return 0, false
	}
	// An earlier process marked it, so only its own clock says when it was last heard. However wrong that
	// clock is, the node has been silent at least since it was marked.
	now := h.Monitor.Now()
	lastHeartbeat := kube.Later(n.Lease.Renewed, n.Object.Heartbeat)
	return max(silence, now.Sub(n.Object.ReadySince), now.Sub(lastHeartbeat)), true
}
