// Package dryrun stands in for the writer. It hides what another controller does, and lays
// what we would have written over the rest, so that the engine follows its own decisions
// through. It also compares the two.
package dryrun

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// Shadow is the pretended part of a cluster. It is not safe for concurrent use.
type Shadow struct {
	nodes map[string]*node
	pods  map[types.UID]*pod
	// renewed is each Lease's latest renewal.
	renewed    map[string]*kube.Lease
	comparison comparison
}

// shadowed is an object as the cluster has it, and the writes that we pretend to have made to it.
type shadowed[T kube.Object] struct {
	actual T
	writes []action.Request
}

type node struct {
	shadowed[*kube.Node]
	masked *kube.Node
	// markedAt is when we saw another controller mark it Unknown, and taintedSince says that we saw it get a NoExecute taint.
	markedAt     time.Time
	taintedSince bool
	// annotations are the changes that we pretend to have made.
	annotations map[string]string
	// added and removed are the out-of-service taints that we pretend to have added and removed.
	added, removed *v1.Taint
}

type pod struct {
	shadowed[*kube.Pod]
	// These say what another controller has done to it.
	marked, condemned, evicted bool
}

// undo drops the writes of a kind, and reports whether there were any.
func (s *shadowed[T]) undo(kind action.Kind) bool {
	before := len(s.writes)
	s.writes = slices.DeleteFunc(s.writes, func(r action.Request) bool { return r.Kind == kind })
	return len(s.writes) < before
}

func (s *shadowed[T]) pretend(request action.Request) {
	s.undo(request.Kind)
	s.writes = append(s.writes, request)
}

// New returns a Shadow that pretends nothing yet. found is told of each decision once it has been compared.
func New(tolerance time.Duration, found func(Finding)) *Shadow {
	return &Shadow{
		nodes: map[string]*node{}, pods: map[types.UID]*pod{}, renewed: map[string]*kube.Lease{},
		comparison: comparison{tolerance: tolerance, found: found, open: map[string]map[subject]deed{}, summary: newSummary(tolerance)},
	}
}

func newNode(actual *kube.Node) *node {
	return &node{shadowed: shadowed[*kube.Node]{actual: actual}, masked: actual}
}

// Pretend answers a request that would change a node or a pod.
func (s *Shadow) Pretend(request action.Request) action.Result {
	n := s.nodes[request.Node.Name]
	if n == nil || n.actual.UID != request.Node.UID {
		n = newNode(request.Node)
		s.nodes[request.Node.Name] = n
	}
	s.noteOurs(request, n)
	n.remember(request)
	// A node also lists the writes to its pods, for its kubelet to undo.
	if n.pretend(request); request.Pod == nil {
		return action.Result{Request: request, Update: fetched(kube.Nodes, nodeView(n))}
	}
	p := cmp.Or(s.pods[request.Pod.UID], &pod{shadowed: shadowed[*kube.Pod]{actual: request.Pod}})
	s.pods[request.Pod.UID] = p
	p.pretend(request)
	return action.Result{Request: request, Update: fetched(kube.Pods, podView(p))}
}

func (s *Shadow) noteOurs(r action.Request, n *node) {
	switch r.Kind {
	case action.MarkUnknown:
		s.comparison.note(ours, subject{MarkUnknown, r.Node.Name, ""}, r.At)
	case action.UpdateNode:
		s.noteTaints(ours, r.Taints, n.actual, r.At)
	case action.MarkPodNotReady:
		s.comparison.note(ours, subject{MarkPod, r.Node.Name, r.Pod.Key()}, r.At)
	case action.DeletePod, action.EvictPod, action.DrainPod, action.FailPod:
		// One that was leaving anyway is nobody's decision.
		if !r.Pod.Terminating {
			s.comparison.note(ours, subject{EvictPod, r.Node.Name, r.Pod.Key()}, r.At)
		}
	}
}

func fetched(resource kube.Resource, objects ...kube.Object) *kube.Update {
	return &kube.Update{Resource: resource, Source: kube.Fetched, Objects: objects}
}

func nodeView(n *node) *kube.Node {
	seen := n.masked
	for _, write := range n.writes {
		if write.Pod == nil {
			// Other people's taints stay as the cluster has them.
			write.Node, write.Taints.Taints = seen, withManaged(seen, write.NodeAfter())
			seen = write.NodeAfter()
		}
	}
	if n.annotations == nil && n.added == nil && n.removed == nil {
		return seen
	}
	view := *seen
	view.Annotations = kube.PatchAnnotations(view.Annotations, n.annotations)
	view.Taints = slices.DeleteFunc(slices.Clone(view.Taints), func(t v1.Taint) bool {
		return n.removed != nil && t.MatchTaint(n.removed) && t.TimeAdded.Equal(n.removed.TimeAdded)
	})
	if n.added != nil && !hasTaint(&view, *n.added) {
		view.Taints = append(view.Taints, *n.added)
	}
	return &view
}

// remember keeps the parts of a pretended write that the next one does not repeat.
func (n *node) remember(write action.Request) {
	if len(write.Annotations) > 0 && n.annotations == nil {
		n.annotations = map[string]string{}
	}
	maps.Copy(n.annotations, write.Annotations)
	if i := slices.IndexFunc(write.Taints.Added, taints.IsOutOfService); i >= 0 {
		n.added = &write.Taints.Added[i]
	}
	if i := slices.IndexFunc(write.Taints.Removed, taints.IsOutOfService); i >= 0 {
		n.added = nil
		n.removed = &write.Taints.Removed[i]
	}
}

func podView(p *pod) *kube.Pod {
	seen := maskPod(p)
	for _, write := range p.writes {
		write.Pod = seen
		seen = write.PodAfter()
	}
	return seen
}

// Overlay returns an update as it would have been, followed by what kubelets
// would have done about our writes.
func (s *Shadow) Overlay(update kube.Update, now time.Time) []kube.Update {
	var returned []*node
	update.Objects = slices.Clone(update.Objects)
	for i, object := range update.Objects {
		var heard *node
		switch object := object.(type) {
		case *kube.Node:
			update.Objects[i], heard = s.overlayNode(object, update.Gone, now)
		case *kube.Lease:
			heard = s.noteLease(object, update.Gone)
		case *kube.Pod:
			update.Objects[i] = s.overlayPod(object, update.Gone, now)
		}
		if heard != nil {
			returned = append(returned, heard)
		}
	}
	if update.Source == kube.Relisted || update.Source == kube.Listed && update.OnNode != "" {
		s.forgetUnlisted(update)
	}
	updates := []kube.Update{update}
	for _, n := range returned {
		if updates = append(updates, s.comeBack(n)...); n.actual.Ready == v1.ConditionTrue {
			s.comparison.settle(n.actual.Name, slices.ContainsFunc(n.actual.Taints, isNoExecute), now)
		}
	}
	return updates
}

func isNoExecute(t v1.Taint) bool { return t.Effect == v1.TaintEffectNoExecute }

func (s *Shadow) overlayNode(actual *kube.Node, gone bool, now time.Time) (seen *kube.Node, heard *node) {
	n := s.nodes[actual.Name]
	switch {
	case n != nil && actual.Version < n.actual.Version:
		return actual, nil
	case n != nil && (gone || actual.UID != n.actual.UID):
		s.forget(actual.Name)
		fallthrough
	case n == nil:
		if !gone {
			s.nodes[actual.Name] = newNode(actual)
		}
		return actual, nil
	case !actual.Heartbeat.Equal(n.actual.Heartbeat):
		heard = n
	}
	s.noteNode(n, actual, now)
	n.actual, n.masked = actual, mask(n.masked, actual)
	return nodeView(n), heard
}

func (s *Shadow) forget(name string) {
	delete(s.nodes, name)
	maps.DeleteFunc(s.pods, func(_ types.UID, p *pod) bool { return p.actual.Node == name })
	for subject, deed := range s.comparison.open[name] {
		s.comparison.close(subject, alone(subject, deed))
	}
}

func (s *Shadow) noteLease(lease *kube.Lease, gone bool) (heard *node) {
	old := s.renewed[lease.Name]
	switch {
	case gone:
		delete(s.renewed, lease.Name)
	case old == nil || lease.Version > old.Version:
		s.renewed[lease.Name] = lease
		if old == nil || !old.Renewed.Equal(lease.Renewed) {
			return s.nodes[lease.Name]
		}
	}
	return nil
}

func (s *Shadow) overlayPod(actual *kube.Pod, gone bool, now time.Time) *kube.Pod {
	p := s.pods[actual.UID]
	var before *kube.Pod
	switch {
	case p == nil:
		p = &pod{}
		s.pods[actual.UID] = p
	case actual.Version < p.actual.Version:
		return actual
	default:
		before = p.actual
	}
	p.actual = actual
	if s.notePod(p, before, now); gone {
		delete(s.pods, actual.UID)
	}
	return podView(p)
}

// comeBack does what a returning kubelet would: it posts its status and its pods' readiness.
func (s *Shadow) comeBack(n *node) []kube.Update {
	if unknown, marked := n.undo(action.MarkUnknown), n.undo(action.MarkPodNotReady); !unknown && !marked {
		return nil
	}
	pods := fetched(kube.Pods)
	for _, p := range s.pods {
		if p.actual.Node == n.actual.Name && p.undo(action.MarkPodNotReady) {
			pods.Objects = append(pods.Objects, podView(p))
		}
	}
	return []kube.Update{*fetched(kube.Nodes, nodeView(n)), *pods}
}

func (s *Shadow) forgetUnlisted(update kube.Update) {
	listed := sets.New[types.UID]()
	for _, object := range update.Objects {
		listed.Insert(object.Identity().UID)
	}
	switch update.Resource {
	case kube.Nodes:
		for name, n := range s.nodes {
			if !listed.Has(n.actual.UID) {
				s.forget(name)
			}
		}
	case kube.Leases:
		maps.DeleteFunc(s.renewed, func(_ string, l *kube.Lease) bool { return !listed.Has(l.UID) })
	default:
		maps.DeleteFunc(s.pods, func(uid types.UID, p *pod) bool {
			return !listed.Has(uid) && (update.OnNode == "" || update.OnNode == p.actual.Node && p.actual.Version <= update.Version)
		})
	}
}
