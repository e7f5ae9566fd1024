package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// proofLifetime is how long a controller may go by an Off that no heartbeat has contradicted.
const proofLifetime = 15 * time.Second

// supply is a machine's power.
type supply struct {
	off bool
	// returned is when it last came back, and switchedOff when the controller last cut it.
	returned, switchedOff time.Time
}

// Power says that a machine is about to lose its power, or has just got it back.
func (o *Observer) Power(node string, on bool, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.node(node).supply
	if s.off = !on; on {
		s.returned = now
	}
}

// mayBeProvedOff is false for a machine that has had power since before the write was decided,
// unless it has had it only briefly and has sent nothing.
func (o *Observer) mayBeProvedOff(node string) bool {
	history, decided := o.node(node), o.decidedSince()
	s := history.supply
	heard := slices.ContainsFunc(history.heartbeats, func(beat moment) bool { return beat.earliest.After(s.returned) && beat.latest.Before(decided) })
	return (s.off || s.returned.After(decided.Add(-proofLifetime)) && !heard) && o.settingsOf(node).maybe(settings.fences)
}

func (s settings) fences() bool { return s.fencing != "" }

func (o *Observer) checkRelease(node nodeState) {
	o.actions[NodeReleased]++
	if !o.mayBeProvedOff(node.Name) || node.ready() {
		o.violate(ReleasedWithPower, "node %s got the out-of-service taint", node.Name)
	}
	o.checkHolds(otherEviction, node.Name, "node "+node.Name+" was released")
}

func (o *Observer) checkForced(pod *corev1.Pod) {
	o.actions[PodReleased]++
	if _, tolerates := firstToleration(pod, outOfService); tolerates || !o.mayBeProvedOff(pod.Spec.NodeName) {
		o.violate(PodForced, "%s", describe(pod))
	}
	o.checkHolds(otherEviction, pod.Spec.NodeName, describe(pod)+" was forced")
}

var outOfService = corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}

func (s nodeState) released() bool { return s.hasTaint(outOfService.Key, outOfService.Effect) }

// Switched judges a request that is about to switch a machine.
func (o *Observer) Switched(node string, on bool, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now.latest = now
	history, all := o.node(node), o.settingsOf(node)
	last := history.supply.switchedOff
	if on {
		if o.actions[SwitchedOn]++; last.IsZero() {
			o.violate(WronglySwitched, "%s was switched on, but somebody else had switched it off", node)
		}
		return
	}
	o.actions[SwitchedOff]++
	history.supply.switchedOff = now
	silence, grace := slices.Max(history.silences(o.decidedSince(), now)), all.shortest(func(s settings) time.Duration { return s.grace })
	switch silent, size := o.silentAround(history.current()); {
	case !all.maybe(func(s settings) bool { return s.fencing == PowerOff }):
		o.violate(WronglySwitched, "%s follows no policy with PowerOff", node)
	case silence < grace:
		o.violate(WronglySwitched, "%s was silent for at most %v of %v", node, silence, grace)
	case now.Sub(last) < time.Hour:
		o.violate(WronglySwitched, "%s was switched off at %s already", node, clock(last))
	case silent > max(2, size/5):
		o.violate(WronglySwitched, "%s is one of %d silent nodes among the %d of its zone", node, silent, size)
	}
	o.checkHolds(switchingOff, node, node+" was switched off")
}

// silentAround counts the nodes of a zone that surely had power and were late when a write was decided.
func (o *Observer) silentAround(node nodeState) (silent, size int) {
	late := o.decidedSince().Add(-2 * o.rules.RenewInterval)
	for _, other := range o.nodesIn(node.zone()) {
		history := o.node(other.Name)
		hadPower := !history.supply.off && history.supply.returned.Before(late.Add(-o.rules.ChangeLag-proofLifetime))
		if size++; hadPower && !history.heardSince(late) && !o.maybePausedAlone(other.Name) {
			silent++
		}
	}
	return silent, size
}
