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

// longestKubeletRound is how long a simulated kubelet may take over one round of its work.
const longestKubeletRound = 10 * time.Second

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func podReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// guarded reports whether a budget protects a pod. The Eviction API protects no pod that has yet to start.
func guarded(pod *corev1.Pod) bool {
	return metav1.HasLabel(pod.ObjectMeta, GuardedLabel) && pod.Status.Phase == corev1.PodRunning
}

func isMirror(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// graceless reports whether a pod has been deleted with no grace period.
func graceless(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

func describe(pod *corev1.Pod) string {
	return fmt.Sprintf("pod %s/%s (%s) on node %s", pod.Namespace, pod.Name, pod.UID, pod.Spec.NodeName)
}

func (o *Observer) podsOn(node string) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range o.pods {
		if pod.Spec.NodeName == node {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (o *Observer) observePod(pod *corev1.Pod, removed bool) {
	before := o.pods[pod.UID]
	if removed {
		delete(o.pods, pod.UID)
	} else {
		o.pods[pod.UID] = pod
	}
	if before == nil || o.ownDeletes.Has(pod.UID) {
		return
	}
	// To its owner, a pod that has Failed is as good as gone. So that write is judged, and none after it.
	if before.Status.Phase == corev1.PodFailed {
		return
	}

	graceEnded := removed || graceless(pod)
	switch {
	case pod.Status.Phase == corev1.PodFailed:
		o.checkForced(pod)
	case terminating(before):
		// An API server that stops between ending the grace period and the removal leaves that to the next update.
		if graceEnded && !graceless(before) {
			o.checkFinished(pod)
		}
	case graceEnded:
		o.checkForced(pod)
	case terminating(pod):
		o.checkEviction(pod)
	case podReady(before) && !podReady(pod):
		o.checkPodMark(pod)
	}
}

// checkFinished judges the end of a terminating pod. Its kubelet does that straight after a heartbeat,
// so on a silent node it was a forced deletion.
func (o *Observer) checkFinished(pod *corev1.Pod) {
	history := o.node(pod.Spec.NodeName)
	kubeletAtWork := history.heardSince(o.decidedSince().Add(-longestKubeletRound))
	if history.current().exists() && !kubeletAtWork {
		o.checkForced(pod)
	}
}

// checkPodMark judges a pod's change to not Ready.
func (o *Observer) checkPodMark(pod *corev1.Pod) {
	o.actions[PodMarked]++
	node := pod.Spec.NodeName
	recent := o.node(node).statesSince(o.decidedSince())
	if !slices.ContainsFunc(recent, nodeState.unknown) {
		o.violate(LivePodMarked, "%s", describe(pod))
	}
	if o.settingsOf(node).surely(settings.keepsPodsReady) {
		o.violate(KeptPodMarked, "%s", describe(pod))
	}
	if !o.mayBeProvedOff(node) {
		o.checkHolds(podMarking, node, describe(pod)+" was marked")
	}
}

// checkEviction judges an ordinary deletion. Pods are known by UID, so one that goes in its namesake's place has
// no cause of its own. A deletion for a taint needs no DisruptionTarget, since that write may have been refused.
func (o *Observer) checkEviction(pod *corev1.Pod) {
	node := pod.Spec.NodeName
	recent := o.node(node).statesSince(o.decidedSince())
	candidates := o.settingsOf(node)
	first := candidates.firstEviction(pod, recent...)
	drainedAsDegraded := slices.ContainsFunc(recent, nodeState.hasDegradedTaint)
	drainedByRule := slices.ContainsFunc(recent, nodeState.hasUnhealthyTaint) && candidates.maybe(settings.drains)
	byEvictionAPI := podCondition(pod, corev1.DisruptionTarget).Reason == "EvictionByEvictionAPI"

	kind := otherEviction
	switch {
	case first.dueBy(o.now.latest):
		o.actions[PodEvicted]++
		if !o.dueWithoutPolicy(pod, recent...) {
			o.actions[EvictedSooner]++
		}
		o.checkBudgetWait(pod, first, candidates.shortestBudgetWait())
		hasOtherCause := drainedAsDegraded || drainedByRule || slices.ContainsFunc(recent, nodeState.hasOtherNoExecute)
		if !hasOtherCause {
			kind = lifecycleEviction
		}
	case drainedAsDegraded && byEvictionAPI:
		o.actions[PodDrained]++
		o.checkDrain(pod, degradedKey)
	case drainedByRule && byEvictionAPI:
		o.actions[PodDrainedByRule]++
		o.checkDrain(pod, unhealthyKey)
		o.checkRepairDrain(pod)
	case first.scheduled():
		o.violate(PodEarly, "%s was due under %s at %s", describe(pod), first.taint, clock(first.due))
	default:
		o.violate(PodWithoutCause, "%s", describe(pod))
	}
	o.checkHolds(kind, node, describe(pod)+" was evicted")
}

// checkBudgetWait knows only the least wait: a new leader starts it afresh, so there is no longest.
func (o *Observer) checkBudgetWait(pod *corev1.Pod, first eviction, wait time.Duration) {
	if !guarded(pod) || wait == 0 {
		return
	}
	o.actions[BudgetWaitedOut]++
	protectedUntil := first.due.Add(wait)
	if o.now.latest.Before(protectedUntil) {
		o.violate(BudgetIgnored, "%s was protected until %s", describe(pod), clock(protectedUntil))
	}
}

// drainMoves reports whether the drain that goes with a taint is to move a pod, if its budget allows.
func drainMoves(pod *corev1.Pod, taintKey string) bool {
	owner := metav1.GetControllerOf(pod)
	canMove := owner != nil && owner.Kind != "DaemonSet" && !isMirror(pod)
	_, tolerates := firstToleration(pod, corev1.Taint{Key: taintKey, Effect: corev1.TaintEffectNoSchedule})
	return canMove && !tolerates
}

func (o *Observer) checkDrain(pod *corev1.Pod, taintKey string) {
	if !drainMoves(pod, taintKey) || guarded(pod) {
		o.violate(WronglyDrained, "%s", describe(pod))
	}
}

// countProtectedPods counts the pods that a policy has protected through their node's silence, which ends now.
func (o *Observer) countProtectedPods(node nodeState) {
	candidates := o.settingsOf(node.Name)
	for _, pod := range o.podsOn(node.Name) {
		if terminating(pod) {
			continue
		}
		if podReady(pod) && candidates.surely(settings.keepsPodsReady) {
			o.actions[PodKeptReady]++
		}
		if !candidates.firstEviction(pod, node).scheduled() && o.dueWithoutPolicy(pod, node) {
			o.actions[PodKeptByNever]++
		}
	}
}
