package objects

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// HasCondition matches nodes whose condition has a status.
func HasCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool { return NodeCondition(node, kind).Status == status }
}

// Ready matches nodes with Ready=True.
func Ready(node *corev1.Node) bool {
	return HasCondition(corev1.NodeReady, corev1.ConditionTrue)(node)
}

// Unknown matches nodes with Ready=Unknown.
func Unknown(node *corev1.Node) bool {
	return HasCondition(corev1.NodeReady, corev1.ConditionUnknown)(node)
}

// HasTaint matches nodes that carry a taint.
func HasTaint(key string, effect corev1.TaintEffect) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool { return Taint(node, key, effect).Key != "" }
}

// HasNoExecute matches nodes that carry any NoExecute taint.
func HasNoExecute(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute
	})
}

// Untainted matches nodes with no taint at all.
func Untainted(node *corev1.Node) bool { return len(node.Spec.Taints) == 0 }

// PodReady matches pods with Ready=True.
func PodReady(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodNotReady matches pods with Ready=False.
func PodNotReady(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionFalse
}

// Terminating matches pods that have been deleted, and await their kubelet.
func Terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// Not inverts a predicate.
func Not[T any](matches func(T) bool) func(T) bool {
	return func(object T) bool { return !matches(object) }
}
