package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const repairCondition = "UnderRepair"

func (s settings) repairs() bool { return s.reboots > 0 }

func (s nodeState) underRepair() bool {
	return s.condition(repairCondition).Status == corev1.ConditionTrue
}

func (s nodeState) givenUp() bool { return s.condition(repairCondition).Reason == "Failed" }

func (s nodeState) cordoned() bool { return s.Spec.Unschedulable }

// mayBeUnderRepair reports whether the write being judged may be a repair's. The Node's condition alone cannot
// tell, since it may be written late.
func (o *Observer) mayBeUnderRepair(node string) bool {
	history := o.node(node)
	hadCause := func(s settings) bool { return s.repairs() && slices.ContainsFunc(history.states, s.ruleMatches) }
	recent := history.statesSince(o.knownUntil(NodeFeed))
	return o.settingsOf(node).maybe(hadCause) || slices.ContainsFunc(recent, nodeState.underRepair)
}

// checkReboot judges the power-off of a node that is under repair.
func (o *Observer) checkReboot(node string) {
	o.actions[NodeRebooted]++
	history := o.node(node)
	if every(history.statesSince(o.decidedSince()), nodeState.cordoned) {
		o.violate(MaintenanceIgnored, "%s was rebooted while it was cordoned", node)
	}
	o.checkAttempts(node)
	if o.longestRecentSilence(history) < o.silenceBeforePowerOff(node) {
		o.checkDrained(node)
	}
	o.checkHolds(switchingOff, node, node+" was rebooted")
}

// checkAttempts counts the boots that repairs have ended. One step may have to cut the power of one boot twice.
// The test must reset no repair, and last less than the day for which attempts are remembered.
func (o *Observer) checkAttempts(node string) {
	history := o.node(node)
	boot := history.current().Status.NodeInfo.BootID
	if !slices.Contains(history.rebooted, boot) {
		history.rebooted = append(history.rebooted, boot)
	}
	exceeds := func(s settings) bool { return s.repairs() && len(history.rebooted) > s.reboots }
	if o.settingsOf(node).surely(exceeds) {
		o.violate(TooManyReboots, "%s was rebooted %d times", node, len(history.rebooted))
	}
}

// checkDrained wants no pod on a live node that a drain would move, be it protected by a budget or not.
func (o *Observer) checkDrained(node string) {
	known := o.knownUntil(NodeFeed)
	for _, pod := range o.podsOn(node) {
		// A pod that has just arrived may be unknown to the controller. Timestamps are in whole seconds.
		wasThere := pod.CreationTimestamp.Add(time.Second).Before(known)
		runs := pod.Status.Phase != corev1.PodFailed && !graceless(pod)
		if wasThere && runs && drainMoves(pod, unhealthyKey) {
			o.violate(RebootedUndrained, "%s was still there; guarded=%t", describe(pod), guarded(pod))
		}
	}
}

// checkRepairDrain judges an eviction from a node with the unhealthy taint against its maintenance.
func (o *Observer) checkRepairDrain(pod *corev1.Pod) {
	node := pod.Spec.NodeName
	if o.settingsOf(node).surely(settings.repairs) && every(o.versionsInUse(node), nodeState.cordoned) {
		o.violate(MaintenanceIgnored, "%s was drained while its node was cordoned", describe(pod))
	}
}
