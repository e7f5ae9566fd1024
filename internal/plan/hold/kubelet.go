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

func (h kubeletAnswers) State(n *liveness.TrackedNode) (v State) {
	now, a := h.Monitor.Now(), n.Attempts()
	switch until, asks := AsksKubelet(n, now); {
	case !asks:
	case !a.Handshake.Shows(time.Time{}, now):
		v.Reason = &records.Hold{Cause: records.Blind, Detail: "we are asking its kubelet for a second opinion", Until: until}
	case a.KubeletAnswers:
		v.Reason = &records.Hold{Cause: records.KubeletAnswers, Detail: "its kubelet answers on " + n.Object.Kubelet.String() + ", so it may only have lost the API server", Until: until}
	}
	return v
}

// AsksKubelet reports whether a node's kubelet is to be asked for a second opinion, and until when.
// That counts from its going Unknown, so that every leader arrives at the same time.
func AsksKubelet(n *liveness.TrackedNode, now time.Time) (until time.Time, asks bool) {
	unknown := n.Object.Ready == v1.ConditionUnknown
	if n.Settings.KubeletAnswersHold == 0 || !n.Object.Kubelet.IsValid() || !unknown && n.State() < liveness.Expired {
		return time.Time{}, false
	}
	until = now.Add(n.Settings.KubeletAnswersHold)
	if unknown {
		until = until.Add(-max(now.Sub(n.Object.ReadySince), 0))
	}
	return until, until.After(now)
}
