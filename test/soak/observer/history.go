package observer

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	degradedCondition = "HeartbeatDegraded"
	degradedKey       = "node-lifecycle-manager.io/degraded"
	unhealthyKey      = "node-lifecycle-manager.io/unhealthy"
)

type taintID struct {
	key, value string
	effect     corev1.TaintEffect
}

func idOf(t corev1.Taint) taintID { return taintID{key: t.Key, value: t.Value, effect: t.Effect} }

func isLifecycleKey(key string) bool {
	return key == corev1.TaintNodeUnreachable || key == corev1.TaintNodeNotReady
}

// isForeign is true of a taint that the controller must leave alone.
func isForeign(t corev1.Taint) bool {
	return !strings.HasPrefix(t.Key, "node.kubernetes.io/") && t.Key != degradedKey && t.Key != unhealthyKey
}

// nodeState is one version of a Node.
type nodeState struct {
	*corev1.Node
	// from is when this version was stored.
	from moment
	// added holds the earliest time at which each taint can have appeared.
	added map[taintID]time.Time
	// swapped is the earliest time at which the last swap of its lifecycle taint can have been decided.
	swapped time.Time
}

// absent stands for a Node before its creation and after its deletion.
var absent = &corev1.Node{}

func (s nodeState) exists() bool { return s.Node != absent }

func (s nodeState) condition(kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range s.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

func (s nodeState) ready() bool { return s.condition(corev1.NodeReady).Status == corev1.ConditionTrue }

func (s nodeState) unknown() bool {
	return s.condition(corev1.NodeReady).Status == corev1.ConditionUnknown
}

func (s nodeState) degraded() bool {
	return s.condition(degradedCondition).Status == corev1.ConditionTrue
}

func (s nodeState) zone() string { return s.Labels[corev1.LabelTopologyZone] }

func (s nodeState) hasTaint(key string, effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(s.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect })
}

func (s nodeState) hasDegradedTaint() bool {
	return s.hasTaint(degradedKey, corev1.TaintEffectNoSchedule)
}

func (s nodeState) hasUnhealthyTaint() bool {
	return s.hasTaint(unhealthyKey, corev1.TaintEffectNoSchedule)
}

func (s nodeState) released() bool { return s.hasTaint(outOfService.Key, outOfService.Effect) }

func (s nodeState) hasLifecycleTaint() bool { return s.lifecycleTaint() != "" }

// hasOtherNoExecute reports whether the node evicts pods for any reason but a lifecycle taint.
func (s nodeState) hasOtherNoExecute() bool {
	return s.released() || slices.ContainsFunc(s.Spec.Taints, func(t corev1.Taint) bool {
		return isForeign(t) && t.Effect == corev1.TaintEffectNoExecute
	})
}

// foreignTaintsNotOn returns the foreign taints that this version of the node has and the other lacks.
func (s nodeState) foreignTaintsNotOn(other nodeState) []corev1.Taint {
	var taints []corev1.Taint
	for _, taint := range s.Spec.Taints {
		_, onOther := other.added[idOf(taint)]
		if isForeign(taint) && !onOther {
			taints = append(taints, taint)
		}
	}
	return taints
}

// lifecycleTaint returns the key of the node's lifecycle NoExecute taint, if it has one.
func (s nodeState) lifecycleTaint() string {
	for _, t := range s.Spec.Taints {
		if isLifecycleKey(t.Key) && t.Effect == corev1.TaintEffectNoExecute {
			return t.Key
		}
	}
	return ""
}

// nodeHistory is all that happened under one node name.
type nodeHistory struct {
	states     []nodeState
	heartbeats []moment
	// renewTime is the stamp of its Lease's last renewal.
	renewTime time.Time
	power     power
	// releasedForOutageAt is the start of the loss of power for which the node was last released.
	releasedForOutageAt time.Time
	// rebooted has the IDs of the boots that a repair has ended.
	rebooted []string
}

func (o *Observer) node(name string) *nodeHistory {
	if o.nodes[name] == nil {
		o.nodes[name] = &nodeHistory{states: []nodeState{{Node: absent}}}
	}
	return o.nodes[name]
}

func (h *nodeHistory) current() nodeState { return h.states[len(h.states)-1] }

// statesSince returns the versions that may have been current at t or later.
func (h *nodeHistory) statesSince(t time.Time) []nodeState {
	first := len(h.states) - 1
	for first > 0 && !h.states[first].from.latest.Before(t) {
		first--
	}
	return h.states[first:]
}

func (h *nodeHistory) heardSince(t time.Time) bool {
	return len(h.heartbeats) > 0 && h.heartbeats[len(h.heartbeats)-1].latest.After(t)
}

// silences returns the greatest length of each gap between heartbeats that may
// have lasted until since or later, the one still open at now included.
func (h *nodeHistory) silences(since, now time.Time) []time.Duration {
	var lengths []time.Duration
	end := now
	for i := len(h.heartbeats) - 1; i >= 0 && !end.Before(since); i-- {
		lengths = append(lengths, end.Sub(h.heartbeats[i].earliest))
		end = h.heartbeats[i].latest
	}
	return lengths
}
