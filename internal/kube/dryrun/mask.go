package dryrun

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// This file hides what another controller does. What was there at first sight is taken as it is.

// maskNode returns a new version of a Node as its kubelet and its operators alone would have left it.
// last is the masked version before it.
func maskNode(last, actual *kube.Node) *kube.Node {
	masked := *actual
	if becameUnknown(last, actual) {
		masked.Ready = last.Ready
		masked.ReadySince = last.ReadySince
		masked.MemoryPressure = last.MemoryPressure
		masked.DiskPressure = last.DiskPressure
		masked.PIDPressure = last.PIDPressure
	}
	masked.Taints = replaceManaged(actual.Taints, last.Taints)
	lastSwap := map[string]string{kube.SwappedAtAnnotation: last.Annotations[kube.SwappedAtAnnotation]}
	masked.Annotations = kube.PatchAnnotations(actual.Annotations, lastSwap)

	hidesNothing := masked.Ready == actual.Ready &&
		slices.Equal(masked.Taints, actual.Taints) &&
		maps.Equal(masked.Annotations, actual.Annotations)
	if hidesNothing {
		// That is so for nearly every Node, which then takes no memory for a copy.
		return actual
	}
	return &masked
}

// becameUnknown reports whether a controller has marked a Node. A kubelet never posts Unknown.
func becameUnknown(before, after *kube.Node) bool {
	return after.Ready == v1.ConditionUnknown && before.Ready != v1.ConditionUnknown
}

// replaceManaged returns a list of taints in which those that we manage are taken from another list.
func replaceManaged(list, from []v1.Taint) []v1.Taint {
	foreign := slices.DeleteFunc(slices.Clone(list), taints.IsManaged)
	managed := slices.DeleteFunc(slices.Clone(from), func(t v1.Taint) bool { return !taints.IsManaged(t) })
	return slices.Concat(foreign, managed)
}

func hasTaint(list []v1.Taint, taint v1.Taint) bool {
	return slices.ContainsFunc(list, func(other v1.Taint) bool { return taint.MatchTaint(&other) })
}

func isNoExecute(t v1.Taint) bool {
	return t.Effect == v1.TaintEffectNoExecute
}

// podMask says which of another controller's changes to a pod are hidden.
type podMask struct {
	notReady         bool
	disruptionTarget bool
	deletion         bool
}

// apply returns a pod without those changes.
func (m podMask) apply(actual *kube.Pod) *kube.Pod {
	if m == (podMask{}) {
		return actual
	}
	masked := *actual
	if m.notReady {
		masked.Ready = true
	}
	if m.disruptionTarget {
		masked.DisruptionTarget = false
	}
	if m.deletion {
		masked.Terminating = false
	}
	return &masked
}
