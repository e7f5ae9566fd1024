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

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
)

// Shadow is the pretended part of a cluster. It is not safe for concurrent use.
type Shadow struct {
	nodes map[string]*node
	pods  map[types.UID]*pod
	// renewed is each Lease's latest renewal.
	renewed    map[string]*cluster.Lease
	comparison comparison
}

// shadowed is an object as the cluster has it, and the writes that we pretend to have made to it.
type shadowed[T cluster.Object] struct {
	actual T
	writes []action.Request
}

type node struct {
	shadowed[*cluster.Node]
	masked *cluster.Node
	// markedAt is when we saw another controller mark it Unknown, and taintedSince says that we saw it get a NoExecute taint.
	markedAt     time.Time
	taintedSince bool
}

type pod struct {
	shadowed[*cluster.Pod]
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
		nodes: map[string]*node{}, pods: map[types.UID]*pod{}, renewed: map[string]*cluster.Lease{},
		comparison: comparison{tolerance: tolerance, found: found, open: map[string]map[subject]deed{}, summary: newSummary(tolerance)},
	}
}

func newNode(actual *cluster.Node) *node {
	return &node{shadowed: shadowed[*cluster.Node]{actual: actual}, masked: actual}
}

// Pretend answers a request that would change a node or a pod.
func (s *Shadow) Pretend(request action.Request) action.Result {
	n := s.nodes[request.Node.Name]
	if n == nil || n.actual.UID != request.Node.UID {
		n = newNode(request.Node)
		s.nodes[request.Node.Name] = n
	}
	s.noteOurs(request, n)
	// A node also lists the writes to its pods, for its kubelet to undo.
	if n.pretend(request); request.Pod == nil {
		return action.Result{Request: request, Update: fetched(cluster.Nodes, nodeView(n))}
	}
	p := cmp.Or(s.pods[request.Pod.UID], &pod{shadowed: shadowed[*cluster.Pod]{actual: request.Pod}})
	s.pods[request.Pod.UID] = p
	p.pretend(request)
	return action.Result{Request: request, Update: fetched(cluster.Pods, podView(p))}
}

func (s *Shadow) noteOurs(r action.Request, n *node) {
	switch r.Kind {
	case action.MarkUnknown:
		s.comparison.note(ours, subject{MarkUnknown, r.Node.Name, ""}, r.At)
	case action.UpdateNode:
		s.noteTaints(ours, r.Taints, n.actual, r.At)
	case action.MarkPod:
		s.comparison.note(ours, subject{MarkPod, r.Node.Name, r.Pod.Key()}, r.At)
	case action.DeletePod, action.EvictPod, action.DrainPod, action.FailPod:
		// One that was leaving anyway is nobody's decision.
		if !r.Pod.Terminating {
			s.comparison.note(ours, subject{EvictPod, r.Node.Name, r.Pod.Key()}, r.At)
		}
	}
}

func fetched(resource cluster.Resource, objects ...cluster.Object) *cluster.Update {
	return &cluster.Update{Resource: resource, Source: cluster.Fetched, Objects: objects}
}

func nodeView(n *node) *cluster.Node {
	seen := n.masked
	for _, write := range n.writes {
		if write.Pod == nil {
			// Other people's taints stay as the cluster has them, and so does an operator's word.
			if word := seen.Notes[cluster.ConfirmedOff]; word != write.Node.Notes[cluster.ConfirmedOff] {
				write.Notes[cluster.ConfirmedOff] = word
			}
			write.Node, write.Taints.Taints = seen, withManaged(seen, write.NodeAfter())
			seen = write.NodeAfter()
		}
	}
	return seen
}

func podView(p *pod) *cluster.Pod {
	seen := maskPod(p)
	for _, write := range p.writes {
		write.Pod = seen
		seen = write.PodAfter()
	}
	return seen
}

// Overlay returns an update as it would have been, followed by what kubelets
// would have done about our writes.
func (s *Shadow) Overlay(update cluster.Update, now time.Time) []cluster.Update {
	var returned []*node
	update.Objects = slices.Clone(update.Objects)
	for i, object := range update.Objects {
		var heard *node
		switch object := object.(type) {
		case *cluster.Node:
			update.Objects[i], heard = s.overlayNode(object, update.Gone, now)
		case *cluster.Lease:
			heard = s.noteLease(object, update.Gone)
		case *cluster.Pod:
			update.Objects[i] = s.overlayPod(object, update.Gone, now)
		}
		if heard != nil {
			returned = append(returned, heard)
		}
	}
	if update.Source == cluster.Relisted || update.Source == cluster.Listed && update.OnNode != "" {
		s.forgetUnlisted(update)
	}
	updates := []cluster.Update{update}
	for _, n := range returned {
		if updates = append(updates, s.comeBack(n)...); n.actual.Ready == v1.ConditionTrue {
			s.comparison.settle(n.actual.Name, slices.ContainsFunc(n.actual.Taints, isNoExecute), now)
		}
	}
	return updates
}

func isNoExecute(t v1.Taint) bool { return t.Effect == v1.TaintEffectNoExecute }

func (s *Shadow) overlayNode(actual *cluster.Node, gone bool, now time.Time) (seen *cluster.Node, heard *node) {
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

func (s *Shadow) noteLease(lease *cluster.Lease, gone bool) (heard *node) {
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

func (s *Shadow) overlayPod(actual *cluster.Pod, gone bool, now time.Time) *cluster.Pod {
	p := s.pods[actual.UID]
	var before *cluster.Pod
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
func (s *Shadow) comeBack(n *node) []cluster.Update {
	if unknown, marked := n.undo(action.MarkUnknown), n.undo(action.MarkPod); !unknown && !marked {
		return nil
	}
	pods := fetched(cluster.Pods)
	for _, p := range s.pods {
		if p.actual.Node == n.actual.Name && p.undo(action.MarkPod) {
			pods.Objects = append(pods.Objects, podView(p))
		}
	}
	return []cluster.Update{*fetched(cluster.Nodes, nodeView(n)), *pods}
}

func (s *Shadow) forgetUnlisted(update cluster.Update) {
	listed := sets.New[types.UID]()
	for _, object := range update.Objects {
		listed.Insert(object.Identity().UID)
	}
	switch update.Resource {
	case cluster.Nodes:
		for name, n := range s.nodes {
			if !listed.Has(n.actual.UID) {
				s.forget(name)
			}
		}
	case cluster.Leases:
		maps.DeleteFunc(s.renewed, func(_ string, l *cluster.Lease) bool { return !listed.Has(l.UID) })
	default:
		maps.DeleteFunc(s.pods, func(uid types.UID, p *pod) bool {
			return !listed.Has(uid) && (update.OnNode == "" || update.OnNode == p.actual.Node && p.actual.Version <= update.Version)
		})
	}
}
