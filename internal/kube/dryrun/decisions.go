package dryrun

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// This file finds each side's decisions for the comparison: ours in our requests,
// and the other controller's in what happens to nodes and pods.

func (s *Shadow) noteOurWrite(write action.Request, n *node) {
	switch write.Kind {
	case action.MarkUnknown:
		s.comparison.note(ours, subject{decision: MarkUnknown, node: write.Node.Name}, write.At)
	case action.UpdateNode:
		s.noteTaints(ours, write.NodeChange().Taints, n.actual, write.At)
	case action.MarkPodNotReady:
		s.comparison.note(ours, aboutPod(MarkPod, write.Pod), write.At)
	case action.DeletePod, action.EvictPod, action.DrainPod, action.FailPod:
		// A pod that was leaving anyway is nobody's decision.
		if !write.Pod.Terminating {
			s.comparison.note(ours, aboutPod(EvictPod, write.Pod), write.At)
		}
	}
}

func aboutPod(decision Decision, pod *kube.Pod) subject {
	return subject{decision: decision, node: pod.Node, what: pod.Key()}
}

// noteRealNodeChange looks for decisions in a new version of a Node, which n does not have yet.
func (s *Shadow) noteRealNodeChange(n *node, after *kube.Node, now time.Time) {
	before := n.actual
	if becameUnknown(before, after) {
		n.reallyMarkedAt = now
		s.comparison.note(theirs, subject{decision: MarkUnknown, node: after.Name}, now)
	}
	for _, taint := range after.Taints {
		if isNoExecute(taint) && !hasTaint(before.Taints, taint) {
			n.reallyTainted = true
		}
	}
	change := taints.Change{Added: managedOnlyOn(after, before), Removed: managedOnlyOn(before, after)}
	s.noteTaints(theirs, change, n.view(), now)
}

// managedOnlyOn returns the taints that we manage which one Node has and another lacks.
func managedOnlyOn(one, other *kube.Node) []v1.Taint {
	var only []v1.Taint
	for _, taint := range one.Taints {
		if taints.IsManaged(taint) && !hasTaint(other.Taints, taint) {
			only = append(only, taint)
		}
	}
	return only
}

// noteTaints notes one side's change of taints. otherSide is the Node as the other side has it.
func (s *Shadow) noteTaints(by side, change taints.Change, otherSide *kube.Node, now time.Time) {
	for _, taint := range change.Added {
		addition := subject{decision: AddNoSchedule, node: otherSide.Name, what: taint.Key}
		if isNoExecute(taint) {
			addition.decision = AddNoExecute
		}
		s.comparison.note(by, addition, now)
	}
	for _, taint := range change.Removed {
		removal := subject{decision: RemoveTaint, node: otherSide.Name, what: taints.Name(taint)}
		// If the other side never had the taint, its addition has counted as the difference already.
		otherSideHadIt := hasTaint(otherSide.Taints, taint) || s.comparison.isOpen(removal)
		if otherSideHadIt {
			s.comparison.note(by, removal, now)
		}
	}
}

// noteRealPodChange looks for decisions in a pod's new version, which p has, and hides those that it finds.
// before is nil at first sight. Pods are watched only once their node is in trouble, so that may be after a decision.
func (s *Shadow) noteRealPodChange(p *pod, before *kube.Pod, now time.Time) {
	n := s.nodes[p.actual.Node]
	if n == nil {
		return
	}
	s.noteRealMark(n, p, before, now)
	s.noteRealEviction(n, p, before, now)
}

func (s *Shadow) noteRealMark(n *node, p *pod, before *kube.Pod, now time.Time) {
	if p.actual.Ready {
		p.hidden.notReady = false
		return
	}
	if !p.actual.Overruled {
		// The pod's own containers are not ready.
		return
	}
	if before == nil && wasMarkedWithItsNode(p.actual, n) {
		p.hidden.notReady = true
		s.comparison.note(theirs, aboutPod(MarkPod, p.actual), n.reallyMarkedAt)
	}
	if before != nil && before.Ready {
		p.hidden.notReady = true
		s.comparison.note(theirs, aboutPod(MarkPod, p.actual), now)
	}
}

// wasMarkedWithItsNode reports whether a pod that is not ready at first sight was marked during this dry run.
func wasMarkedWithItsNode(pod *kube.Pod, n *node) bool {
	sawNodeMarked := n.actual.Ready == v1.ConditionUnknown && !n.reallyMarkedAt.IsZero()
	leavesAnyway := pod.Terminating && !pod.DisruptionTarget
	return sawNodeMarked && !leavesAnyway
}

func (s *Shadow) noteRealEviction(n *node, p *pod, before *kube.Pod, now time.Time) {
	if before == nil && !n.reallyTainted {
		// Whatever has happened to the pod is older than this dry run.
		return
	}
	p.hidden.disruptionTarget = p.actual.DisruptionTarget
	isEvicted := p.actual.DisruptionTarget && p.actual.Terminating
	wasLeaving := before != nil && before.Terminating
	if isEvicted && !wasLeaving && !p.hidden.deletion {
		p.hidden.deletion = true
		s.comparison.note(theirs, aboutPod(EvictPod, p.actual), now)
	}
}
