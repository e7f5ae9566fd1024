package dryrun

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// This file lays the writes that we pretend to have made over an object.

// pretendedWrites are those to one object, oldest first. A write replaces any earlier one of its kind.
type pretendedWrites []action.Request

func (w *pretendedWrites) put(write action.Request) {
	w.drop(write.Kind)
	*w = append(*w, write)
}

func (w *pretendedWrites) drop(kind action.Kind) {
	*w = slices.DeleteFunc(*w, func(write action.Request) bool { return write.Kind == kind })
}

func (w *pretendedWrites) has(kind action.Kind) bool {
	return slices.ContainsFunc(*w, func(write action.Request) bool { return write.Kind == kind })
}

// node is one Node in its three layers.
type node struct {
	actual *kube.Node
	masked *kube.Node
	writes pretendedWrites

	// annotations sums up our changes to annotations, because a write does not repeat those of the one before.
	annotations map[string]string
	// addedOutOfService and removedOutOfService are kept for the same reason. Operators use that taint too,
	// so a removal hides only the very taint that it was meant for.
	addedOutOfService   *v1.Taint
	removedOutOfService *v1.Taint
	// weMarkedPods says that we pretend to have marked some of the node's pods not ready.
	weMarkedPods bool

	// reallyMarkedAt is when we saw another controller mark the node Unknown; zero if we never did.
	reallyMarkedAt time.Time
	// reallyTainted says that we saw the node get a NoExecute taint.
	reallyTainted bool
}

// newNode takes a Node as it is at first sight, with nothing masked.
func newNode(actual *kube.Node) *node {
	return &node{actual: actual, masked: actual}
}

func (n *node) pretend(write action.Request) {
	n.writes.put(write)
	update := write.NodeChange()
	if len(update.Annotations) > 0 && n.annotations == nil {
		n.annotations = map[string]string{}
	}
	maps.Copy(n.annotations, update.Annotations)
	if i := slices.IndexFunc(update.Taints.Added, taints.IsOutOfService); i >= 0 {
		n.addedOutOfService = &update.Taints.Added[i]
	}
	if i := slices.IndexFunc(update.Taints.Removed, taints.IsOutOfService); i >= 0 {
		n.addedOutOfService = nil
		n.removedOutOfService = &update.Taints.Removed[i]
	}
}

// view returns the Node as the engine should see it.
func (n *node) view() *kube.Node {
	seen := n.masked
	for _, write := range n.writes {
		write.Node = seen
		if update, ok := write.Body.(action.NodeChange); ok {
			// Other people's taints stay as the cluster has them now, not as they were at the write.
			update.Taints.Taints = replaceManaged(seen.Taints, update.Taints.Taints)
			write.Body = update
		}
		seen = write.NodeAfter()
	}
	if n.annotations == nil && n.addedOutOfService == nil && n.removedOutOfService == nil {
		return seen
	}
	view := *seen
	view.Annotations = kube.PatchAnnotations(seen.Annotations, n.annotations)
	view.Taints = n.withOutOfService(seen.Taints)
	return &view
}

// withOutOfService returns a copy of some taints, with what we pretend of the out-of-service taint.
func (n *node) withOutOfService(actual []v1.Taint) []v1.Taint {
	pretended := slices.Clone(actual)
	if removed := n.removedOutOfService; removed != nil {
		pretended = slices.DeleteFunc(pretended, func(t v1.Taint) bool {
			return t.MatchTaint(removed) && t.TimeAdded.Equal(removed.TimeAdded)
		})
	}
	if added := n.addedOutOfService; added != nil && !hasTaint(pretended, *added) {
		pretended = append(pretended, *added)
	}
	return pretended
}

// pod is one pod in its three layers.
type pod struct {
	actual *kube.Pod
	hidden podMask
	writes pretendedWrites
}

// view returns the pod as the engine should see it.
func (p *pod) view() *kube.Pod {
	seen := p.hidden.apply(p.actual)
	for _, write := range p.writes {
		write.Pod = seen
		seen = write.PodAfter()
	}
	return seen
}
