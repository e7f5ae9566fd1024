package hold

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
)

// kubeletAnswers spares a node that has lost the API server, but whose kubelet we can still reach.
type kubeletAnswers struct {
	Env
	singleNodes
}

func (kubeletAnswers) Stops() Work { return Marking | Tainting | Draining }

func (h kubeletAnswers) State(n *liveness.TrackedNode) State {
	now := h.Monitor.Now()
	until, asks := AsksKubelet(n, now)
	if !asks {
		return State{}
	}
	attempts := n.Attempts()
	if !attempts.Handshake.Shows(time.Time{}, now) {
		detail := "the manager is checking whether its kubelet still answers"
		return State{Reason: &records.Hold{Cause: records.Blind, Detail: detail, Until: until}}
	}
	if !attempts.KubeletAnswers {
		return State{}
	}
	detail := "its kubelet answers on " + n.Object.Kubelet.String() + ", so it may only have lost the API server"
	return State{Reason: &records.Hold{Cause: records.KubeletAnswers, Detail: detail, Until: until}}
}

// AsksKubelet reports whether a node's kubelet is to be asked for a second opinion, and until when.
// The time counts from when the node went Unknown, so that every leader arrives at the same one.
func AsksKubelet(n *liveness.TrackedNode, now time.Time) (until time.Time, asks bool) {
	if n.Settings.KubeletAnswersHold == 0 || !n.Object.Kubelet.IsValid() {
		return time.Time{}, false
	}
	left := n.Settings.KubeletAnswersHold
	if n.Object.Ready == v1.ConditionUnknown {
		left -= max(now.Sub(n.Object.ReadySince), 0)
	} else if n.State() < liveness.AwaitingLeaseRead {
		return time.Time{}, false
	}
	return now.Add(left), left > 0
}
