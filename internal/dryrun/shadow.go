// Package dryrun stands in for the writer. It remembers what would have been
// written and lays that over what the cluster says, so that the engine follows
// its own decisions through.
package dryrun

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

// Shadow is the pretended part of a cluster. It is not safe for concurrent use.
type Shadow struct {
	nodes map[string]*node
	pods  map[types.UID]*pod
	// renewed is each Lease's latest renewal.
	renewed map[string]*cluster.Lease
}

// shadowed is an object as the cluster has it, and the writes that we pretend to have made to it.
type shadowed[T cluster.Object] struct {
	actual T
	writes []action.Request
}

type (
	node = shadowed[*cluster.Node]
	pod  = shadowed[*cluster.Pod]
)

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

// New returns a Shadow that pretends nothing yet.
func New() *Shadow {
	return &Shadow{nodes: map[string]*node{}, pods: map[types.UID]*pod{}, renewed: map[string]*cluster.Lease{}}
}

// Pretend answers a request that would change a node or a pod.
func (s *Shadow) Pretend(request action.Request) action.Result {
	n := s.nodes[request.Node.Name]
	if n == nil || n.actual.UID != request.Node.UID {
		n = &node{actual: request.Node}
		s.nodes[request.Node.Name] = n
	}
	// A node also lists the writes to its pods, for its kubelet to undo.
	if n.pretend(request); request.Pod == nil {
		return action.Result{Request: request, Update: fetched(cluster.Nodes, nodeView(n))}
	}
	p := cmp.Or(s.pods[request.Pod.UID], &pod{actual: request.Pod})
	s.pods[request.Pod.UID] = p
	p.pretend(request)
	return action.Result{Request: request, Update: fetched(cluster.Pods, podView(p))}
}

func fetched(resource cluster.Resource, objects ...cluster.Object) *cluster.Update {
	return &cluster.Update{Resource: resource, Source: cluster.Fetched, Objects: objects}
}

func nodeView(n *node) *cluster.Node {
	seen := n.actual
	for _, write := range n.writes {
		if write.Pod == nil {
			// Other people's taints stay as the cluster has them, and so does an operator's word.
			ours := func(of *cluster.Node, t v1.Taint) bool {
				return taints.IsManaged(t) || taints.IsOutOfService(t) && taints.IsReleased(of)
			}
			before, after := write.Node, write.NodeAfter()
			write.Node, write.Taints.Taints = seen, slices.Concat(
				slices.DeleteFunc(slices.Clone(n.actual.Taints), func(t v1.Taint) bool { return ours(n.actual, t) }),
				slices.DeleteFunc(slices.Clone(write.Taints.Taints), func(t v1.Taint) bool { return !ours(after, t) }))
			if word := n.actual.Notes[cluster.ConfirmedOff]; word != before.Notes[cluster.ConfirmedOff] {
				write.Notes[cluster.ConfirmedOff] = word
			}
			seen = write.NodeAfter()
		}
	}
	return seen
}

func podView(p *pod) *cluster.Pod {
	seen := p.actual
	for _, write := range p.writes {
		write.Pod = seen
		seen = write.PodAfter()
	}
	return seen
}

// Overlay returns an update as it would have been, followed by what kubelets
// would have done about our writes.
func (s *Shadow) Overlay(update cluster.Update) []cluster.Update {
	var returned []*node
	update.Objects = slices.Clone(update.Objects)
	for i, object := range update.Objects {
		var heard *node
		switch object := object.(type) {
		case *cluster.Node:
			update.Objects[i], heard = s.overlayNode(object, update.Gone)
		case *cluster.Lease:
			heard = s.noteLease(object, update.Gone)
		case *cluster.Pod:
			update.Objects[i] = s.overlayPod(object, update.Gone)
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
		updates = append(updates, s.comeBack(n)...)
	}
	return updates
}

func (s *Shadow) overlayNode(actual *cluster.Node, gone bool) (seen *cluster.Node, heard *node) {
	n := s.nodes[actual.Name]
	switch {
	case n == nil || actual.Version < n.actual.Version:
		return actual, nil
	case gone || actual.UID != n.actual.UID:
		delete(s.nodes, actual.Name)
		maps.DeleteFunc(s.pods, func(_ types.UID, p *pod) bool { return p.actual.Node == actual.Name })
		return actual, nil
	case !actual.Heartbeat.Equal(n.actual.Heartbeat):
		heard = n
	}
	n.actual = actual
	return nodeView(n), heard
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

func (s *Shadow) overlayPod(actual *cluster.Pod, gone bool) *cluster.Pod {
	p := s.pods[actual.UID]
	if p == nil || actual.Version < p.actual.Version {
		return actual
	}
	if p.actual = actual; gone {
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
		maps.DeleteFunc(s.nodes, func(_ string, n *node) bool { return !listed.Has(n.actual.UID) })
	case cluster.Leases:
		maps.DeleteFunc(s.renewed, func(_ string, l *cluster.Lease) bool { return !listed.Has(l.UID) })
	default:
		maps.DeleteFunc(s.pods, func(uid types.UID, p *pod) bool {
			return !listed.Has(uid) && (update.OnNode == "" || update.OnNode == p.actual.Node && p.actual.Version <= update.Version)
		})
	}
}
