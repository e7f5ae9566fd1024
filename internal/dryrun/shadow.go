// Package dryrun stands in for the writer. It remembers what would have been
// written and lays that over what the cluster says, so that the engine follows
// its own decisions through.
package dryrun

import (
	"maps"
	"slices"
	"time"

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

type node struct {
	actual *cluster.Node
	// unknownSince is set while we pretend that it is Unknown.
	unknownSince time.Time
	podsMarked   bool
	// spec is the node as our last UpdateNode would have left it.
	spec     *cluster.Node
	degraded *v1.ConditionStatus
}

type pod struct {
	actual                     *cluster.Pod
	marked, condemned, removed bool
}

// New returns a Shadow that pretends nothing yet.
func New() *Shadow {
	return &Shadow{nodes: map[string]*node{}, pods: map[types.UID]*pod{}, renewed: map[string]*cluster.Lease{}}
}

// Pretend answers a request that would change a node or a pod.
func (s *Shadow) Pretend(request action.Request) action.Result {
	update := &cluster.Update{Source: cluster.Fetched}
	if request.Pod != nil {
		update.Resource, update.Objects = cluster.Pods, []cluster.Object{s.pretendPod(request)}
	} else {
		update.Resource, update.Objects = cluster.Nodes, []cluster.Object{s.pretendNode(request)}
	}
	return action.Result{Request: request, Update: update}
}

func (s *Shadow) nodeOf(request action.Request) *node {
	n := s.nodes[request.Node.Name]
	if n == nil || n.actual.UID != request.Node.UID {
		n = &node{actual: request.Node}
		s.nodes[request.Node.Name] = n
	}
	return n
}

func (s *Shadow) pretendNode(request action.Request) *cluster.Node {
	n := s.nodeOf(request)
	switch after := request.NodeAfter(); request.Kind {
	case action.MarkUnknown:
		n.unknownSince = request.At
	case action.UpdateNode:
		n.spec = after
	default:
		n.degraded = &after.Degraded
	}
	return n.view()
}

func (s *Shadow) pretendPod(request action.Request) *cluster.Pod {
	p := s.pods[request.Pod.UID]
	if p == nil {
		p = &pod{actual: request.Pod}
		s.pods[request.Pod.UID] = p
	}
	switch request.Kind {
	case action.MarkPod:
		p.marked, s.nodeOf(request).podsMarked = true, true
	case action.CondemnPod:
		p.condemned = true
	default:
		p.removed = true
	}
	return p.view()
}

func (n *node) view() *cluster.Node {
	seen := *n.actual
	if !n.unknownSince.IsZero() {
		seen = *action.Request{Kind: action.MarkUnknown, Node: n.actual, At: n.unknownSince}.NodeAfter()
	}
	if n.spec != nil {
		foreign := slices.DeleteFunc(slices.Clone(n.actual.Taints), taints.IsManaged)
		ours := slices.DeleteFunc(slices.Clone(n.spec.Taints), func(t v1.Taint) bool { return !taints.IsManaged(t) })
		seen.Taints, seen.SwapNote, seen.LabelFixes = slices.Concat(foreign, ours), n.spec.SwapNote, nil
	}
	if n.degraded != nil {
		seen.Degraded = *n.degraded
	}
	return &seen
}

func (p *pod) view() *cluster.Pod {
	seen := *p.actual
	seen.InService = seen.InService && !p.marked
	seen.Condemned = seen.Condemned || p.condemned
	seen.Terminating = seen.Terminating || p.removed
	return &seen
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
		if heard != nil && (heard.podsMarked || !heard.unknownSince.IsZero()) {
			returned = append(returned, heard)
		}
	}
	if update.Source == cluster.Relisted {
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
		return actual, nil
	case !actual.Heartbeat.Equal(n.actual.Heartbeat):
		heard = n
	}
	n.actual = actual
	return n.view(), heard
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
	return p.view()
}

// comeBack does what a returning kubelet would: it posts its status and its pods' readiness.
func (s *Shadow) comeBack(n *node) []cluster.Update {
	n.unknownSince, n.podsMarked = time.Time{}, false
	pods := cluster.Update{Resource: cluster.Pods, Source: cluster.Fetched}
	for _, p := range s.pods {
		if p.marked && p.actual.Node == n.actual.Name {
			p.marked = false
			pods.Objects = append(pods.Objects, p.view())
		}
	}
	return []cluster.Update{{Resource: cluster.Nodes, Source: cluster.Fetched, Objects: []cluster.Object{n.view()}}, pods}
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
		maps.DeleteFunc(s.pods, func(uid types.UID, _ *pod) bool { return !listed.Has(uid) })
	}
}
