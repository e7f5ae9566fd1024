package action

import (
	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// This file does to our copy of an object what each change does to the real one. The dry run and the simulator
// use it in the place of an API server, and the writer to see whether a write has had its effect.

// NodeAfter returns the node as a successful write leaves it, but for its version.
func (r Request) NodeAfter() *kube.Node {
	node := *r.Node
	r.Kind.Traits().changeNode(&node, r)
	return &node
}

// PodAfter returns the pod as a successful write leaves it, but for its version.
func (r Request) PodAfter() *kube.Pod {
	pod := *r.Pod
	r.Kind.Traits().changePod(&pod)
	return &pod
}

func markUnknown(node *kube.Node, request Request) {
	if node.Ready != v1.ConditionUnknown {
		node.ReadySince = request.At
	}
	node.ShuttingDown = false
	node.Ready = v1.ConditionUnknown
	node.MemoryPressure = v1.ConditionUnknown
	node.DiskPressure = v1.ConditionUnknown
	node.PIDPressure = v1.ConditionUnknown
}

func updateNode(node *kube.Node, request Request) {
	update := request.NodeChange()
	node.Taints = update.Taints.Taints
	node.Annotations = kube.PatchAnnotations(node.Annotations, update.Annotations)
	node.LabelFixes = nil
}

func setDegraded(node *kube.Node, _ Request) { node.Degraded = v1.ConditionTrue }

func clearDegraded(node *kube.Node, _ Request) { node.Degraded = "" }

func markNotReady(pod *kube.Pod) { pod.Ready = false }

func setDisruptionTarget(pod *kube.Pod) { pod.DisruptionTarget = true }

func terminate(pod *kube.Pod) { pod.Terminating = true }

func markFailed(pod *kube.Pod) {
	pod.Finished = true
	pod.Fenced = true
	pod.Movable = false
	pod.Ready = false
}

func forceDelete(pod *kube.Pod) {
	pod.Terminating = true
	pod.ForceDeleted = true
}
