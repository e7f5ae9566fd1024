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
	// down says that no node was Ready at the last update, and synced that the nodes had been listed by then.
	down, synced bool
}

// Stops needs no Evicting: nodeUpdate lifts the lifecycle taints, and evictionCandidates ignores them meanwhile.
func (*fullDisruption) Stops() Work { return Tainting }

func (h *fullDisruption) State(*liveness.TrackedNode) State {
	if h.Zones.Cluster().Down() {
		return State{Reason: zones.FullDisruption}
	}
	return State{}
}

func (h *fullDisruption) Update() bool {
	wasDown := h.down
	wasSynced := h.synced
	h.down = h.Zones.Cluster().Down()
	h.synced = !h.Monitor.Synced().IsZero()

	if h.down {
		if !wasDown {
			h.Emit(journal.Transition{Kind: journal.FullDisruptionBegan})
		}
		return !wasDown
	}
	justSynced := h.synced && !wasSynced
	ended := wasDown || (justSynced && h.endedJustBeforeStart())
	if ended {
		h.Emit(journal.Transition{Kind: journal.FullDisruptionEnded})
		h.Liveness.GiveNewGrace()
	}
	return ended
}

// endedJustBeforeStart lets a new process see the end of a full disruption that it did not witness: some nodes are
// down, and every Ready node has come back within the last grace period.
func (h *fullDisruption) endedJustBeforeStart() bool {
	now := h.Monitor.Now()
	grace := h.Settings.GracePeriod.Duration
	// A cutoff in the future yields every node.
	for n := range h.Liveness.NotHeardSince(now.Add(time.Second)) {
		node := n.Object
		if node.Ready != v1.ConditionTrue || !h.Zones.InClusterCount(n.NodeInfo) {
			continue
		}
		readyForLong := now.Sub(node.ReadySince) > grace
		readySinceItJoined := node.ReadySince.Sub(node.Created) <= grace
		if readyForLong || readySinceItJoined {
			return false
		}
	}
	return h.Zones.Cluster().Unhealthy > 0
}
