package observer

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GuardedLabel marks the pods whose PodDisruptionBudget refuses every eviction.
const GuardedLabel = "soak.test/guarded"

// kubeletPatience is how long a simulated kubelet may take over one round of its work.
const kubeletPatience = 10 * time.Second

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func podReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// guarded leaves out pods that have not started, as the Eviction API does.
func guarded(pod *corev1.Pod) bool {
	return metav1.HasLabel(pod.ObjectMeta, GuardedLabel) && pod.Status.Phase == corev1.PodRunning
}

func graceless(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

func describe(pod *corev1.Pod) string {
	return fmt.Sprintf("pod %s/%s (%s) on node %s", pod.Namespace, pod.Name, pod.UID, pod.Spec.NodeName)
}

func (o *Observer) observePod(pod *corev1.Pod, deleted bool) {
	before := o.pods[pod.UID]
	o.pods[pod.UID] = pod
	if deleted {
		delete(o.pods, pod.UID)
	}
	// To its owner, a pod that has Failed is as good as gone.
	if before == nil || before.Status.Phase == corev1.PodFailed || o.ownDeletes.Has(pod.UID) {
		return
	}
	if pod.Status.Phase == corev1.PodFailed {
		o.checkForced(pod)
		return
	}
	if before.DeletionTimestamp != nil {
		// Only its kubelet may finish it, and does so straight after a heartbeat.
		// An API server that stops between ending the grace and the removal leaves that to the next update.
		finished := !graceless(before) && (deleted || graceless(pod))
		if history := o.node(pod.Spec.NodeName); finished && history.current().exists() && !history.heardSince(o.decidedSince().Add(-kubeletPatience)) {
			o.checkForced(pod)
		}
		return
	}
	recent := o.node(pod.Spec.NodeName).statesSince(o.decidedSince())
	switch {
	case deleted || pod.DeletionTimestamp != nil:
		if deleted || graceless(pod) {
			o.checkForced(pod)
			return
		}
		o.checkEviction(pod, recent)
	case podReady(before) && !podReady(pod):
		o.actions[PodMarked]++
		if !slices.ContainsFunc(recent, nodeState.unknown) {
			o.violate(LivePodMarked, "%s", describe(pod))
		}
		if o.settingsOf(pod.Spec.NodeName).surely(settings.keepsPodsReady) {
			o.violate(KeptPodMarked, "%s", describe(pod))
		}
		if !o.mayBeProvedOff(pod.Spec.NodeName) {
			o.checkHolds(podMarking, pod.Spec.NodeName, describe(pod)+" was marked")
		}
	}
}

// checkEviction knows pods by UID, so one that goes in its namesake's place has no cause of its own.
func (o *Observer) checkEviction(pod *corev1.Pod, recent []nodeState) {
	all := o.settingsOf(pod.Spec.NodeName)
	first, tainted := all.firstEviction(pod, recent...)
	degraded := slices.ContainsFunc(recent, nodeState.hasDegradedTaint)
	drainable := degraded || slices.ContainsFunc(recent, nodeState.hasUnhealthyTaint) && all.maybe(settings.drains)
	byEvictionAPI := podCondition(pod, corev1.DisruptionTarget).Reason == "EvictionByEvictionAPI"
	done := otherEviction
	switch {
	case tainted && !o.now.latest.Before(first.due):
		o.actions[PodEvicted]++
		if !o.dueWithoutPolicy(pod, recent...) {
			o.actions[EvictedSooner]++
		}
		o.checkBudgetWait(pod, first, all.shortest(func(s settings) time.Duration { return s.budgetWait }))
		if !drainable && !slices.ContainsFunc(recent, hasOtherNoExecute) {
			done = lifecycleEviction
		}
	case degraded && byEvictionAPI:
		o.actions[PodDrained]++
		o.checkDrain(pod, degradedKey)
	case drainable && byEvictionAPI:
		o.actions[PodDrainedByRule]++
		o.checkDrain(pod, unhealthyKey)
	case tainted:
		o.violate(PodEarly, "%s was due under %s at %s", describe(pod), first.taint, clock(first.due))
	default:
		o.violate(PodWithoutCause, "%s", describe(pod))
	}
	o.checkHolds(done, pod.Spec.NodeName, describe(pod)+" was evicted")
}

func hasOtherNoExecute(node nodeState) bool {
	return node.released() || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return isForeign(t) && t.Effect == corev1.TaintEffectNoExecute
	})
}

func (o *Observer) checkBudgetWait(pod *corev1.Pod, first eviction, wait time.Duration) {
	if !guarded(pod) || wait == 0 {
		return
	}
	o.actions[BudgetWaitedOut]++
	if allowed := first.due.Add(wait); o.now.latest.Before(allowed) {
		o.violate(BudgetIgnored, "%s was protected until %s", describe(pod), clock(allowed))
	}
}

func (o *Observer) checkDrain(pod *corev1.Pod, taintKey string) {
	owner := metav1.GetControllerOf(pod)
	_, tolerates := firstToleration(pod, corev1.Taint{Key: taintKey, Effect: corev1.TaintEffectNoSchedule})
	mirror := metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
	if owner == nil || owner.Kind == "DaemonSet" || mirror || tolerates || guarded(pod) {
		o.violate(WronglyDrained, "%s", describe(pod))
	}
}
