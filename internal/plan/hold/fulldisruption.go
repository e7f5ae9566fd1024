package hold

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// fullDisruption holds while no node is Ready. When it ends, every node gets a new grace period.
type fullDisruption struct {
	Env
	wholeCluster
	down, synced bool
}

func (*fullDisruption) Stops() Work { return Tainting }

func (h *fullDisruption) State(*liveness.TrackedNode) (v State) {
	if h.Zones.Cluster().Down() {
		v.Reason = zones.FullDisruption
	}
	return v
}

func (h *fullDisruption) Judge() bool {
	was, cold := h.down, !h.synced
	h.down, h.synced = h.Zones.Cluster().Down(), !h.Monitor.Synced().IsZero()
	switch {
	case h.down && !was:
		h.Emit(journal.Transition{Kind: journal.FullDisruptionBegan})
	case !h.down && (was || cold && h.synced && h.justEnded()):
		h.Emit(journal.Transition{Kind: journal.FullDisruptionEnded})
		h.Liveness.GiveNewGrace()
	default:
		return false
	}
	return true
}

// justEnded lets a process that starts cold see it too: every Ready node has only just come back.
func (h *fullDisruption) justEnded() bool {
	now, grace := h.Monitor.Now(), h.Settings.GracePeriod.Duration
	for n := range h.Liveness.Doubtful(now.Add(time.Second)) {
		if o := n.Object; o.Ready == v1.ConditionTrue && h.Zones.Counts(n.NodeInfo) && (now.Sub(o.ReadySince) > grace || o.ReadySince.Sub(o.Created) <= grace) {
			return false
		}
	}
	return h.Zones.Cluster().Unhealthy > 0
}
