package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func (o *Observer) observeNode(node *corev1.Node, deleted bool) {
	o.now.earliest = later(o.now.earliest, node.CreationTimestamp.Time)
	history := o.node(node.Name)
	before := history.current()
	if deleted {
		history.states = append(history.states, nodeState{Node: absent, from: o.now})
		return
	}

	after := nodeState{Node: node, from: o.now, added: map[taintID]time.Time{}}
	for _, taint := range node.Spec.Taints {
		added, known := before.added[idOf(taint)]
		if !known {
			added = o.now.earliest
		}
		after.added[idOf(taint)] = added
	}
	was, is := before.condition(corev1.NodeReady), after.condition(corev1.NodeReady)
	if !before.exists() || !after.unknown() && !was.LastHeartbeatTime.Equal(&is.LastHeartbeatTime) {
		history.heartbeats = append(history.heartbeats, o.now)
	}

	if after.released() && !before.released() {
		o.checkRelease(after)
	}
	if after.unknown() && !before.unknown() && !o.mayBeProvedOff(node.Name) {
		o.checkNodeMark(node.Name, history)
	}
	if before.unknown() && !after.unknown() {
		o.countSpared(before)
	}
	switch had, has := before.lifecycleTaint(), after.lifecycleTaint(); {
	case has == "":
	case had == "":
		o.checkLifecycleTaint(after)
	case had == has:
		after.swapped = before.swapped
	default:
		o.actions[TaintSwapped]++
		after.swapped = o.decidedSince()
	}
	o.checkForeignTaints(before, after)
	if after.degraded() && !before.degraded() {
		o.actions[NodeDegraded]++
		o.checkEpisodes(node.Name, history)
	}
	if after.hasDegradedTaint() && !before.hasDegradedTaint() {
		o.checkDegradedTaint(after, history)
	}
	if after.hasUnhealthyTaint() && !before.hasUnhealthyTaint() {
		o.checkUnhealthyTaint(after, history)
	}
	history.states = append(history.states, after)
	o.updatePeakSize(after.zone())
}

func (o *Observer) checkNodeMark(name string, history *nodeHistory) {
	o.actions[NodeMarked]++
	if o.surelyPausedAlone(name) {
		o.actions[MarkedInScopedPause]++
	}
	grace := o.settingsOf(name).shortest(func(s settings) time.Duration { return s.grace })
	// A process that has read no policy yet still marks nodes, and does nothing else that a policy rules.
	if o.lastStart.After(o.knownUntil(PolicyFeed)) {
		grace = min(grace, o.rules.Grace)
	}
	switch silence := slices.Max(history.silences(o.decidedSince(), o.now.latest)); {
	case silence < grace:
		o.violate(LiveNodeMarked, "node %s was silent for at most %v of %v", name, silence, grace)
	case silence < o.rules.Grace:
		o.actions[MarkedSooner]++
	}
	// The promise is two intervals from the first answer, which may precede the first write.
	if since := o.now.latest.Sub(o.outageEnded); since < o.rules.RenewInterval {
		o.violate(MarkedAfterBlind, "node %s, at most %v after the API server's return", name, since)
	}
}

func (o *Observer) checkLifecycleTaint(node nodeState) {
	o.actions[NodeTainted]++
	// Taint writes are guarded by resourceVersion, so this one needs no allowance.
	if node.ready() {
		o.violate(ReadyNodeTainted, "node %s got %s:NoExecute", node.Name, node.lifecycleTaint())
	}
	o.checkHolds(lifecycleTainting, node.Name, "node "+node.Name+" was tainted")
	o.checkQueueRate(node)
	o.checkZoneBrake(node)
}

func (o *Observer) checkForeignTaints(before, after nodeState) {
	for _, taint := range before.Spec.Taints {
		if _, kept := after.added[idOf(taint)]; isForeign(taint) && !kept && !o.removedTaints.Has(idOf(taint)) {
			o.violate(ForeignTaint, "node %s lost %s", after.Name, taint.ToString())
		}
	}
	for _, taint := range after.Spec.Taints {
		if _, had := before.added[idOf(taint)]; had || !isForeign(taint) {
			continue
		}
		if o.seenTaints.Has(idOf(taint)) {
			o.violate(ForeignTaint, "node %s got %s back", after.Name, taint.ToString())
		}
		o.seenTaints.Insert(idOf(taint))
	}
}

// checkEpisodes counts generously: a silence that ends in Unknown counts twice,
// and a report may have been held up for as long as a window.
func (o *Observer) checkEpisodes(name string, history *nodeHistory) {
	since := o.decidedSince().Add(-2 * o.rules.DegradedWindow)
	episodes := 0
	for _, silence := range history.silences(since, o.now.latest) {
		if silence >= 2*o.rules.RenewInterval {
			episodes++
		}
	}
	states := history.statesSince(since)
	for i, state := range states[1:] {
		if states[i].ready() && !state.ready() {
			episodes++
		}
	}
	if episodes < 3 {
		o.violate(WronglyDegraded, "node %s had at most %d episodes", name, episodes)
	}
}

func (o *Observer) checkDegradedTaint(node nodeState, history *nodeHistory) {
	o.actions[DegradedTaintSet]++
	o.checkEpisodes(node.Name, history)
	tainted := 1
	for _, other := range o.nodesIn(node.zone()) {
		if other.hasDegradedTaint() {
			tainted++
		}
	}
	if size := o.zone(node.zone()).peakSize; tainted > max(1, size/20) {
		o.violate(DegradedCap, "node %s makes %d in zone %s, of at most %d nodes", node.Name, tainted, node.zone(), size)
	}
}
