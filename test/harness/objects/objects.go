// Package objects builds small nodes and pods, and answers questions about them.
package objects

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node returns a healthy node in a zone, as a kubelet would register it. An empty zone means none.
func Node(name, zone string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Labels = map[string]string{
		corev1.LabelHostname:      name,
		corev1.LabelOSStable:      "linux",
		corev1.LabelArchStable:    "amd64",
		"beta.kubernetes.io/os":   "linux",
		"beta.kubernetes.io/arch": "amd64",
	}
	if zone != "" {
		node.Labels[corev1.LabelTopologyRegion] = "region"
		node.Labels[corev1.LabelTopologyZone] = zone
	}
	for _, pressure := range PressureConditions() {
		node.Status.Conditions = append(node.Status.Conditions, KubeletCondition(pressure, corev1.ConditionFalse))
	}
	node.Status.Conditions = append(node.Status.Conditions, KubeletCondition(corev1.NodeReady, corev1.ConditionTrue))
	return node
}

// PressureConditions lists the conditions that a kubelet posts besides Ready.
func PressureConditions() []corev1.NodeConditionType {
	return []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}
}

// KubeletCondition returns a condition that has just changed.
func KubeletCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
	now := metav1.Now()
	return corev1.NodeCondition{
		Type:               kind,
		Status:             status,
		Reason:             "KubeletReported",
		Message:            "posted by a simulated kubelet",
		LastHeartbeatTime:  now,
		LastTransitionTime: now,
	}
}

// Pod returns a running, ready pod in the default namespace, bound to a node. Admission adds 300 s
// tolerations for the lifecycle taints that it does not tolerate.
func Pod(name, node string, tolerations ...corev1.Toleration) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PodSpec{
			NodeName:    node,
			Tolerations: tolerations,
			Containers:  []corev1.Container{{Name: "app", Image: "example.invalid/app"}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.ContainersReady, corev1.PodReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	}
	return pod
}

// TolerateForever tolerates the NoExecute taint with a key, or all of them if key is empty.
func TolerateForever(key string) corev1.Toleration {
	return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}
}

// Tolerate tolerates a NoExecute taint for some seconds.
func Tolerate(key string, seconds int64) corev1.Toleration {
	toleration := TolerateForever(key)
	toleration.TolerationSeconds = &seconds
	return toleration
}

// TolerateDownNode tolerates both lifecycle taints for some seconds.
func TolerateDownNode(seconds int64) []corev1.Toleration {
	return []corev1.Toleration{
		Tolerate(corev1.TaintNodeNotReady, seconds),
		Tolerate(corev1.TaintNodeUnreachable, seconds),
	}
}

// NodeCondition returns a node's condition, or the zero value if it has none of that type.
func NodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	return find(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
}

// PodCondition returns a pod's condition, or the zero value if it has none of that type.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	return find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}

// Taint returns a node's taint, or the zero value if it has none with that key and effect.
func Taint(node *corev1.Node, key string, effect corev1.TaintEffect) corev1.Taint {
	return find(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect })
}

// find returns the first item that matches, or the zero value.
func find[T any](items []T, matches func(T) bool) T {
	for _, item := range items {
		if matches(item) {
			return item
		}
	}
	var none T
	return none
}
