package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// episodesOfDegraded is the fewest episodes of trouble that make a node degraded.
const episodesOfDegraded = 3

func (o *Observer) observeNode(node *corev1.Node, deleted bool) {
	o.now.earliest = later(o.now.earliest, node.CreationTimestamp.Time)
	history := o.node(node.Name)
	if deleted {
		history.states = append(history.states, nodeState{Node: absent, from: o.now})
		return
	}
	before := history.current()
	after := o.nextState(before, node)
	if isHeartbeat(before, after) {
		history.heartbeats = append(history.heartbeats, o.now)
	}
	o.checkConditionChanges(before, after, history)
	o.checkTaintChanges(before, after, history)
	history.states = append(history.states, after)
	o.updatePeakSize(after.zone())
}

// nextState returns the version of a node that the write being judged has stored.
func (o *Observer) nextState(before nodeState, node *corev1.Node) nodeState {
	after := nodeState{Node: node, from: o.now, added: map[taintID]time.Time{}}
	for _, taint := range node.Spec.Taints {
		added, known := before.added[idOf(taint)]
		if !known {
			added = o.now.earliest
		}
		after.added[idOf(taint)] = added
	}
	if swapsLifecycleTaint(before, after) {
		after.swapped = o.decidedSince()
	} else if after.hasLifecycleTaint() {
		after.swapped = before.swapped
	}
	return after
}

func swapsLifecycleTaint(before, after nodeState) bool {
	return before.hasLifecycleTaint() && after.hasLifecycleTaint() && before.lifecycleTaint() != after.lifecycleTaint()
}

// isHeartbeat reports whether a write is the kubelet's: a registration, or a newly posted status.
func isHeartbeat(before, after nodeState) bool {
	if !before.exists() {
		return true
	}
	was := before.condition(corev1.NodeReady).LastHeartbeatTime
	is := after.condition(corev1.NodeReady).LastHeartbeatTime
	return !after.unknown() && !was.Equal(&is)
}

func (o *Observer) checkConditionChanges(before, after nodeState, history *nodeHistory) {
	becameUnknown := after.unknown() && !before.unknown()
	if becameUnknown && !o.mayBeProvedOff(after.Name) {
		o.checkNodeMark(after.Name, history)
	}
	if before.unknown() && !after.unknown() {
		o.countProtectedPods(before)
	}
	if after.degraded() && !before.degraded() {
		o.actions[NodeDegraded]++
		o.checkEpisodes(after.Name, history)
	}
}

func (o *Observer) checkTaintChanges(before, after nodeState, history *nodeHistory) {
	added := func(has func(nodeState) bool) bool { return has(after) && !has(before) }
	removed := func(has func(nodeState) bool) bool { return has(before) && !has(after) }
	if added(nodeState.released) {
		o.checkRelease(after)
	}
	if removed(nodeState.released) {
		o.checkReturnToService(before)
	}
	if added(nodeState.hasLifecycleTaint) {
		o.checkLifecycleTaint(after)
	}
	if swapsLifecycleTaint(before, after) {
		o.actions[TaintSwapped]++
	}
	if added(nodeState.hasDegradedTaint) {
		o.checkDegradedTaint(after, history)
	}
	if added(nodeState.hasUnhealthyTaint) {
		o.checkUnhealthyTaint(after, history)
	}
	if removed(nodeState.hasUnhealthyTaint) {
		o.checkRecovery(after.Name, history)
	}
	o.checkForeignTaints(before, after)
}

// checkNodeMark judges a node's change to Ready=Unknown.
func (o *Observer) checkNodeMark(name string, history *nodeHistory) {
	o.actions[NodeMarked]++
	if o.surelyPausedAlone(name) {
		o.actions[MarkedInScopedPause]++
	}
	grace := o.settingsOf(name).shortestGrace()
	// A process that has read no policy yet still marks nodes, and does nothing else that a policy rules.
	if o.lastStart.After(o.knownUntil(PolicyFeed)) {
		grace = min(grace, o.rules.Grace)
	}
	silence := o.longestRecentSilence(history)
	if silence < grace {
		o.violate(LiveNodeMarked, "node %s was silent for at most %v of %v", name, silence, grace)
	} else if silence < o.rules.Grace {
		o.actions[MarkedSooner]++
	}
	// The promise is two intervals from the first answer, which may precede the first write.
	sinceOutage := o.now.latest.Sub(o.outageEnded)
	if sinceOutage < o.rules.RenewInterval {
		o.violate(MarkedAfterBlind, "node %s, at most %v after the API server's return", name, sinceOutage)
	}
}

// longestRecentSilence is the longest silence on which the write being judged may rest.
func (o *Observer) longestRecentSilence(history *nodeHistory) time.Duration {
	return slices.Max(history.silences(o.decidedSince(), o.now.latest))
}

// checkLifecycleTaint judges the arrival of a NoExecute taint for a node that is unreachable or not Ready.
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

// checkForeignTaints finds a write from a stale copy of a node, which drops or restores somebody else's taint.
func (o *Observer) checkForeignTaints(before, after nodeState) {
	for _, taint := range before.foreignTaintsNotOn(after) {
		if !o.removedTaints.Has(idOf(taint)) {
			o.violate(ForeignTaint, "node %s lost %s", after.Name, taint.ToString())
		}
	}
	for _, taint := range after.foreignTaintsNotOn(before) {
		if o.seenTaints.Has(idOf(taint)) {
			o.violate(ForeignTaint, "node %s got %s back", after.Name, taint.ToString())
		}
		o.seenTaints.Insert(idOf(taint))
	}
}

// checkEpisodes wants enough trouble in the past of a degraded node. It counts generously: a silence that ends
// in Unknown counts twice, and a report may have been held up for as long as a window.
func (o *Observer) checkEpisodes(name string, history *nodeHistory) {
	since := o.decidedSince().Add(-2 * o.rules.DegradedWindow)
	episodes := 0
	for _, silence := range history.silences(since, o.now.latest) {
		if silence >= 2*o.rules.RenewInterval {
			episodes++
		}
	}
	states := history.statesSince(since)
	for i := 1; i < len(states); i++ {
		if states[i-1].ready() && !states[i].ready() {
			episodes++
		}
	}
	if episodes < episodesOfDegraded {
		o.violate(WronglyDegraded, "node %s had at most %d episodes", name, episodes)
	}
}

// checkDegradedTaint judges the arrival of the degraded taint, which one node in twenty of a zone may have.
func (o *Observer) checkDegradedTaint(node nodeState, history *nodeHistory) {
	o.actions[DegradedTaintSet]++
	o.checkEpisodes(node.Name, history)
	zone := node.zone()
	tainted := 1
	for _, other := range o.nodesIn(zone) {
		if other.hasDegradedTaint() {
			tainted++
		}
	}
	size := o.zone(zone).peakSize
	if tainted > max(1, size/20) {
		o.violate(DegradedCap, "node %s makes %d in zone %s, of at most %d nodes", node.Name, tainted, zone, size)
	}
}
