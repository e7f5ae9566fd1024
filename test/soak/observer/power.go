package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// proofLifetime is how long a controller may go by an Off that no heartbeat has contradicted.
	proofLifetime = 15 * time.Second
	// missedBeforePowerOff is how many renewals a node must have missed, whatever its grace period.
	missedBeforePowerOff = 3
)

var outOfService = corev1.Taint{
	Key:    corev1.TaintNodeOutOfService,
	Value:  "nodeshutdown",
	Effect: corev1.TaintEffectNoExecute,
}

// power is the state of a machine's power, as its BMC knows it.
type power struct {
	off bool
	// lostAt is when the power went. Outages so close that one proof could span them count as one.
	lostAt time.Time
	// returnedAt is when the power last came back.
	returnedAt time.Time
	// switchedOffAt is when the controller last switched the machine off.
	switchedOffAt time.Time
}

// Power says that a machine is about to lose its power, or has just got it back.
func (o *Observer) Power(node string, on bool, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	machine := &o.node(node).power
	machine.off = !on
	if on {
		machine.returnedAt = now
	} else if now.Sub(machine.returnedAt) > proofLifetime+o.rules.InFlight {
		machine.lostAt = now
	}
}

// mayBeProvedOff reports whether the controller may have had proof when it decided the write being judged.
// Proof outlives the outage for a little while, unless the node sends a heartbeat.
func (o *Observer) mayBeProvedOff(node string) bool {
	if !o.settingsOf(node).maybe(settings.fences) && !o.mayBeUnderRepair(node) {
		return false
	}
	history := o.node(node)
	if history.power.off {
		return true
	}
	returned := history.power.returnedAt
	decided := o.decidedSince()
	if !returned.After(decided.Add(-proofLifetime)) {
		return false
	}
	return !slices.ContainsFunc(history.heartbeats, func(heartbeat moment) bool {
		return heartbeat.earliest.After(returned) && heartbeat.latest.Before(decided)
	})
}

// checkRelease judges the arrival of the out-of-service taint.
func (o *Observer) checkRelease(node nodeState) {
	o.actions[NodeReleased]++
	history := o.node(node.Name)
	history.releasedForOutageAt = history.power.lostAt
	if !o.mayBeProvedOff(node.Name) || node.ready() {
		o.violate(ReleasedWithPower, "node %s got the out-of-service taint", node.Name)
	}
	o.checkHolds(otherEviction, node.Name, "node "+node.Name+" was released")
}

// checkReturnToService judges the removal of the out-of-service taint from the given version of a node.
// The node must be empty and heard again. It need not be Ready.
func (o *Observer) checkReturnToService(node nodeState) {
	history := o.node(node.Name)
	if !history.heardSince(history.releasedForOutageAt) {
		o.violate(ReturnedEarly, "node %s has sent no heartbeat since it lost its power", node.Name)
	}
	tainted := node.added[idOf(outOfService)]
	for _, pod := range o.podsOn(node.Name) {
		// A pod that arrived after the taint may be unknown to the controller. Timestamps are in whole seconds.
		wasThere := pod.CreationTimestamp.Add(time.Second).Before(tainted)
		if wasThere && !survivesRelease(pod) && !graceless(pod) {
			o.violate(ReturnedEarly, "%s is still there", describe(pod))
		}
	}
}

// survivesRelease reports whether a pod stays on a node that is out of service.
func survivesRelease(pod *corev1.Pod) bool {
	_, tolerates := firstToleration(pod, outOfService)
	return tolerates || isMirror(pod)
}

// checkForced judges a pod's deletion without a grace period.
func (o *Observer) checkForced(pod *corev1.Pod) {
	o.actions[PodReleased]++
	if survivesRelease(pod) || !o.mayBeProvedOff(pod.Spec.NodeName) {
		o.violate(PodForced, "%s", describe(pod))
	}
	o.checkHolds(otherEviction, pod.Spec.NodeName, describe(pod)+" was forced")
}

// Switched judges a request to a BMC that is about to switch a machine.
func (o *Observer) Switched(node string, on bool, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now.latest = now
	if on {
		o.checkPowerOn(node)
		return
	}
	switch {
	case !o.mayBeUnderRepair(node):
		o.checkPowerOff(node)
	case !o.settingsOf(node).maybe(settings.powersOff):
		o.checkReboot(node)
	default:
		// Its policy has just changed, so the rules of either may apply.
		o.checkHolds(switchingOff, node, node+" was switched off")
	}
	o.node(node).power.switchedOffAt = now
}

func (o *Observer) checkPowerOn(node string) {
	o.actions[SwitchedOn]++
	if o.node(node).power.switchedOffAt.IsZero() && !o.mayBeUnderRepair(node) {
		o.violate(WronglySwitched, "%s was switched on, but somebody else had switched it off", node)
	}
}

func (o *Observer) checkPowerOff(node string) {
	o.actions[SwitchedOff]++
	history := o.node(node)
	candidates := o.settingsOf(node)
	silence := o.longestRecentSilence(history)
	needed := o.silenceBeforePowerOff(node)
	previous := history.power.switchedOffAt
	zone := o.nodesIn(history.current().zone())
	late := o.countLateWithPower(zone)

	switch {
	case !candidates.maybe(settings.powersOff):
		o.violate(WronglySwitched, "%s follows no policy with PowerOff", node)
	case silence < needed:
		o.violate(WronglySwitched, "%s was silent for at most %v of %v", node, silence, needed)
	case o.now.latest.Sub(previous) < time.Hour:
		o.violate(WronglySwitched, "%s was switched off at %s already", node, clock(previous))
	case late > max(2, len(zone)/5):
		o.violate(WronglySwitched, "%s is one of %d silent nodes among the %d of its zone", node, late, len(zone))
	}
	o.checkHolds(switchingOff, node, node+" was switched off")
}

// silenceBeforePowerOff is the least silence after which a node may be taken to hang.
func (o *Observer) silenceBeforePowerOff(node string) time.Duration {
	return max(o.settingsOf(node).shortestGrace(), missedBeforePowerOff*o.rules.RenewInterval)
}

// countLateWithPower counts the nodes that surely had power and were late when the write being judged was decided.
func (o *Observer) countLateWithPower(nodes []nodeState) int {
	lateSince := o.decidedSince().Add(-2 * o.rules.RenewInterval)
	proofGoneSince := lateSince.Add(-o.rules.ChangeLag - proofLifetime)
	count := 0
	for _, node := range nodes {
		history := o.node(node.Name)
		hadPower := !history.power.off && history.power.returnedAt.Before(proofGoneSince)
		if hadPower && !history.heardSince(lateSince) && !o.maybePausedAlone(node.Name) {
			count++
		}
	}
	return count
}
