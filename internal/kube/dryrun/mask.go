package dryrun

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// This file hides what another controller does, so that the engine judges from heartbeats
// alone. What was there at first sight is taken as it is.

// mask returns the next version of a node as its kubelet and its operators alone would have left it, given the last.
func mask(last, actual *kube.Node) *kube.Node {
	masked := *actual
	if actual.Ready == v1.ConditionUnknown && last.Ready != v1.ConditionUnknown {
		masked.Ready, masked.ReadySince = last.Ready, last.ReadySince
		masked.MemoryPressure, masked.DiskPressure, masked.PIDPressure = last.MemoryPressure, last.DiskPressure, last.PIDPressure
	}
	masked.Taints = withManaged(actual, last)
	swapped := map[string]string{kube.SwappedAtAnnotation: last.Annotations[kube.SwappedAtAnnotation]}
	masked.Annotations = kube.PatchAnnotations(actual.Annotations, swapped)
	sameAnnotations := maps.Equal(masked.Annotations, actual.Annotations)
	if slices.Equal(masked.Taints, actual.Taints) && masked.Ready == actual.Ready && sameAnnotations {
		return actual
	}
	return &masked
}

// withManaged returns a node's taints, with those of another in the place of the ones that we manage.
func withManaged(n, other *kube.Node) []v1.Taint {
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(n.Taints), taints.IsManaged),
		slices.DeleteFunc(slices.Clone(other.Taints), func(t v1.Taint) bool { return !taints.IsManaged(t) }))
}

// maskPod hides the marks and evictions that have been noted as another's.
func maskPod(p *pod) *kube.Pod {
	if !p.marked && !p.evicted && !p.condemned {
		return p.actual
	}
	masked := *p.actual
	masked.Ready = masked.Ready || p.marked
	masked.DisruptionTarget, masked.Terminating = masked.DisruptionTarget && !p.condemned, masked.Terminating && !p.evicted
	return &masked
}

// noteNode tells the comparison what has really been done to a node.
func (s *Shadow) noteNode(n *node, actual *kube.Node, now time.Time) {
	if actual.Ready == v1.ConditionUnknown && n.actual.Ready != v1.ConditionUnknown {
		n.markedAt = now
		s.comparison.note(others, subject{MarkUnknown, actual.Name, ""}, now)
	}
	onlyIn := func(a, b *kube.Node) []v1.Taint {
		return slices.DeleteFunc(slices.Clone(a.Taints), func(t v1.Taint) bool { return !taints.IsManaged(t) || hasTaint(b, t) })
	}
	n.taintedSince = n.taintedSince || slices.ContainsFunc(actual.Taints, func(t v1.Taint) bool { return isNoExecute(t) && !hasTaint(n.actual, t) })
	s.noteTaints(others, taints.Change{Added: onlyIn(actual, n.actual), Removed: onlyIn(n.actual, actual)}, nodeView(n), now)
}

func hasTaint(n *kube.Node, t v1.Taint) bool {
	return slices.ContainsFunc(n.Taints, func(other v1.Taint) bool { return t.MatchTaint(&other) })
}

// noteTaints leaves out the removal of a taint that the other side never had: its addition has counted as the difference.
func (s *Shadow) noteTaints(by side, change taints.Change, theirs *kube.Node, now time.Time) {
	for _, t := range change.Added {
		decision := AddNoSchedule
		if t.Effect == v1.TaintEffectNoExecute {
			decision = AddNoExecute
		}
		s.comparison.note(by, subject{decision, theirs.Name, t.Key}, now)
	}
	for _, t := range change.Removed {
		if removal := (subject{RemoveTaint, theirs.Name, taints.Name(t)}); hasTaint(theirs, t) || s.comparison.awaits(removal) {
			s.comparison.note(by, removal, now)
		}
	}
}

// notePod tells it the same of a pod. before is nil at first sight, which may come after the pod was marked.
func (s *Shadow) notePod(p *pod, before *kube.Pod, now time.Time) {
	n, actual := s.nodes[p.actual.Node], p.actual
	if n == nil {
		return
	}
	markedSinceWeBegan := n.actual.Ready == v1.ConditionUnknown && !n.markedAt.IsZero()
	switch {
	case actual.Ready:
		p.marked = false
	case before == nil && markedSinceWeBegan && actual.Overruled && (!actual.Terminating || actual.DisruptionTarget):
		p.marked = true
		s.comparison.note(others, subject{MarkPod, actual.Node, actual.Key()}, n.markedAt)
	case before != nil && before.Ready && actual.Overruled:
		p.marked = true
		s.comparison.note(others, subject{MarkPod, actual.Node, actual.Key()}, now)
	}
	if before == nil && !n.taintedSince {
		return
	}
	if p.condemned = actual.DisruptionTarget; actual.DisruptionTarget && actual.Terminating && !p.evicted && (before == nil || !before.Terminating) {
		p.evicted = true
		s.comparison.note(others, subject{EvictPod, actual.Node, actual.Key()}, now)
	}
}
