package recorder

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// Change is one thing that happened to a node or a pod, in words.
type Change struct {
	At time.Time
	// Object is node/NAME or pod/NAME.
	Object string
	What   string
}

// Timeline returns the changes of conditions, taints and existence so far, oldest first.
func (r *Recorder) Timeline() []Change {
	timeline := slices.Concat(
		changesIn(&r.Nodes, "node", describeNodeChanges),
		changesIn(&r.Pods, "pod", describePodChanges),
	)
	slices.SortStableFunc(timeline, func(a, b Change) int { return a.At.Compare(b.At) })
	return timeline
}

// changesIn compares each version of an object with the one before.
func changesIn[T Object](history *History[T], kind string, describe func(before, after T) []string) []Change {
	var timeline []Change
	previous := map[types.UID]T{}
	for _, version := range history.All() {
		object := version.Object
		before, seen := previous[object.GetUID()]
		previous[object.GetUID()] = object

		var phrases []string
		switch {
		case version.Gone:
			phrases = []string{"gone"}
		case seen:
			phrases = describe(before, object)
		default:
			phrases = []string{"created"}
		}
		for _, phrase := range phrases {
			timeline = append(timeline, Change{At: version.At, Object: kind + "/" + object.GetName(), What: phrase})
		}
	}
	return timeline
}

func describeNodeChanges(before, after *corev1.Node) []string {
	var phrases []string
	for _, condition := range after.Status.Conditions {
		was := objects.NodeCondition(before, condition.Type).Status
		if was != condition.Status && !onlyFollowsReady(condition, was) {
			phrases = append(phrases, fmt.Sprintf("%s=%s (%s)", condition.Type, condition.Status, condition.Message))
		}
	}
	for _, condition := range before.Status.Conditions {
		if objects.NodeCondition(after, condition.Type).Type == "" {
			phrases = append(phrases, fmt.Sprintf("condition %s removed", condition.Type))
		}
	}
	for _, taint := range taintsOnlyOn(before, after) {
		phrases = append(phrases, fmt.Sprintf("taint %s removed", taint.ToString()))
	}
	for _, taint := range taintsOnlyOn(after, before) {
		phrases = append(phrases, fmt.Sprintf("taint %s added", taint.ToString()))
	}
	return phrases
}

// onlyFollowsReady is true of a pressure condition that goes to Unknown and back along with Ready, which says it all.
func onlyFollowsReady(condition corev1.NodeCondition, was corev1.ConditionStatus) bool {
	underPressure := was == corev1.ConditionTrue || condition.Status == corev1.ConditionTrue
	return slices.Contains(objects.PressureConditions(), condition.Type) && !underPressure
}

func taintsOnlyOn(node, other *corev1.Node) []corev1.Taint {
	var taints []corev1.Taint
	for _, taint := range node.Spec.Taints {
		if !objects.HasTaint(taint.Key, taint.Effect)(other) {
			taints = append(taints, taint)
		}
	}
	return taints
}

func describePodChanges(before, after *corev1.Pod) []string {
	var phrases []string
	wasReady := objects.PodCondition(before, corev1.PodReady).Status
	isReady := objects.PodCondition(after, corev1.PodReady).Status
	if isReady != wasReady {
		phrases = append(phrases, "Ready="+string(isReady))
	}
	if objects.Terminating(after) && !objects.Terminating(before) {
		phrases = append(phrases, describeDeletion(after))
	}
	return phrases
}

func describeDeletion(pod *corev1.Pod) string {
	reason := objects.PodCondition(pod, corev1.DisruptionTarget).Reason
	if reason == "" {
		return "deleted"
	}
	return "evicted (" + reason + ")"
}
