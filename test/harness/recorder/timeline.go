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
	timeline := append(changes(&r.Nodes, "node/", nodeChanges), changes(&r.Pods, "pod/", podChanges)...)
	slices.SortStableFunc(timeline, func(a, b Change) int { return a.At.Compare(b.At) })
	return timeline
}

func changes[T Object](history *History[T], prefix string, compare func(before, after T) []string) []Change {
	var timeline []Change
	previous := map[types.UID]T{}
	for _, version := range history.All() {
		phrases := []string{"created"}
		if version.Gone {
			phrases = []string{"gone"}
		} else if before, seen := previous[version.Object.GetUID()]; seen {
			phrases = compare(before, version.Object)
		}
		previous[version.Object.GetUID()] = version.Object
		for _, phrase := range phrases {
			timeline = append(timeline, Change{At: version.At, Object: prefix + version.Object.GetName(), What: phrase})
		}
	}
	return timeline
}

func nodeChanges(before, after *corev1.Node) []string {
	var phrases []string
	for _, condition := range after.Status.Conditions {
		// The pressure conditions go to Unknown and back along with Ready, which says it all.
		was := objects.NodeCondition(before, condition.Type).Status
		followsReady := slices.Contains(objects.PressureConditions(), condition.Type) &&
			was != corev1.ConditionTrue && condition.Status != corev1.ConditionTrue
		if was != condition.Status && !followsReady {
			phrases = append(phrases, fmt.Sprintf("%s=%s (%s)", condition.Type, condition.Status, condition.Message))
		}
	}
	for _, condition := range before.Status.Conditions {
		if objects.NodeCondition(after, condition.Type).Type == "" {
			phrases = append(phrases, fmt.Sprintf("condition %s removed", condition.Type))
		}
	}
	return slices.Concat(phrases, taintsOnlyOn(before, after, "removed"), taintsOnlyOn(after, before, "added"))
}

func taintsOnlyOn(node, other *corev1.Node, verb string) []string {
	var phrases []string
	for _, taint := range node.Spec.Taints {
		if !objects.HasTaint(taint.Key, taint.Effect)(other) {
			phrases = append(phrases, fmt.Sprintf("taint %s %s", taint.ToString(), verb))
		}
	}
	return phrases
}

func podChanges(before, after *corev1.Pod) []string {
	var phrases []string
	if ready := objects.PodCondition(after, corev1.PodReady).Status; ready != objects.PodCondition(before, corev1.PodReady).Status {
		phrases = append(phrases, "Ready="+string(ready))
	}
	if objects.Terminating(after) && !objects.Terminating(before) {
		phrase := "deleted"
		if reason := objects.PodCondition(after, corev1.DisruptionTarget).Reason; reason != "" {
			phrase = "evicted (" + reason + ")"
		}
		phrases = append(phrases, phrase)
	}
	return phrases
}
