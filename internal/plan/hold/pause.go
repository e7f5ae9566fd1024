package hold

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"

// clusterPaused holds while an operator has paused the whole cluster.
type clusterPaused struct {
	Env
	wholeCluster
	record *pauseRecord
	state  State
}

func (*clusterPaused) Stops() Work { return onDeleting }

func (h *clusterPaused) State(*liveness.TrackedNode) State { return h.state }

func (h *clusterPaused) Update() bool {
	now := h.Monitor.Now()
	changed := h.record.advance(now, h.Emit)
	if !changed {
		return false
	}
	if len(h.record.inForce) > 0 {
		h.state.Reason = h.record.inForce[0].Hold()
	} else {
		h.state = State{Ended: now, BacklogStarts: now.Add(h.Monitor.TwoIntervals())}
	}
	return true
}

// nodePaused holds the nodes that an operator has paused by name or by selector.
type nodePaused struct {
	Env
	record *pauseRecord
}

func (nodePaused) Stops() Work { return onDeleting }

func (nodePaused) Covers(n *liveness.TrackedNode) bool {
	return n != nil && (n.Pause != nil || !n.Unpaused.IsZero())
}

func (h nodePaused) State(n *liveness.TrackedNode) State {
	state := h.settling(n.Unpaused, "its pause has just ended")
	if n.Pause != nil {
		state.Reason = n.Pause.Hold()
	}
	return state
}

// Update tells the cache, which knows the nodes that each pause covers, of the pauses that begin and end.
func (h nodePaused) Update() bool {
	now := h.Monitor.Now()
	changed := h.record.advance(now, h.Emit)
	if changed {
		h.Cache.SetPauses(h.record.inForce, now)
	}
	return changed
}
