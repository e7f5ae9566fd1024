// Package dryrun stands in for the writer, beside a controller that really acts. The engine sees each node and pod
// in three layers:
//
//  1. the actual object, as the API server has it;
//  2. a mask, which hides what the other controller has done, so that the engine judges from heartbeats alone;
//  3. the writes that we pretend to have made, so that the engine follows its own decisions through.
//
// What the mask hides and what we pretend are paired up, and make the comparison that a dry run reports.
package dryrun

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Shadow is the pretended part of a cluster. It is not safe for concurrent use.
type Shadow struct {
	nodes map[string]*node
	pods  map[types.UID]*pod
	// leases has the latest version of each node's Lease.
	leases     map[string]*kube.Lease
	comparison *comparison
}

// New returns a Shadow that pretends nothing yet. Two decisions agree if they are no further apart than the
// tolerance. found is told of each decision once it has been compared.
func New(tolerance time.Duration, found func(Finding)) *Shadow {
	return &Shadow{
		nodes:      map[string]*node{},
		pods:       map[types.UID]*pod{},
		leases:     map[string]*kube.Lease{},
		comparison: newComparison(tolerance, found),
	}
}

// Pretend answers a request that would change a node or a pod.
func (s *Shadow) Pretend(request action.Request) action.Result {
	n := s.nodes[request.Node.Name]
	if n == nil || n.actual.UID != request.Node.UID {
		n = newNode(request.Node)
		s.nodes[request.Node.Name] = n
	}
	s.noteOurWrite(request, n)
	if request.Pod == nil {
		n.pretend(request)
		return action.Result{Request: request, Update: fetched(kube.Nodes, n.view())}
	}

	p := s.pods[request.Pod.UID]
	if p == nil {
		p = &pod{actual: request.Pod}
		s.pods[request.Pod.UID] = p
	}
	p.writes.put(request)
	if request.Kind == action.MarkPodNotReady {
		n.weMarkedPods = true
	}
	return action.Result{Request: request, Update: fetched(kube.Pods, p.view())}
}

func fetched(resource kube.Resource, objects ...kube.Object) *kube.Update {
	return &kube.Update{Resource: resource, Source: kube.Fetched, Objects: objects}
}

// Overlay returns an update as it would have been if we had acted and nobody else,
// followed by what kubelets would have done about our writes.
func (s *Shadow) Overlay(update kube.Update, now time.Time) []kube.Update {
	// heard has the names of the nodes of which the update brings a heartbeat.
	var heard []string
	update.Objects = slices.Clone(update.Objects)
	for i, object := range update.Objects {
		if s.isHeartbeat(object, update.Gone) {
			heard = append(heard, object.Identity().Name)
		}
		switch object := object.(type) {
		case *kube.Node:
			update.Objects[i] = s.overlayNode(object, update.Gone, now)
		case *kube.Pod:
			update.Objects[i] = s.overlayPod(object, update.Gone, now)
		case *kube.Lease:
			s.storeLease(object, update.Gone)
		}
	}
	listsPodsOfOneNode := update.Source == kube.Listed && update.OnNode != ""
	if update.Source == kube.Relisted || listsPodsOfOneNode {
		s.forgetUnlisted(update)
	}

	updates := []kube.Update{update}
	for _, name := range heard {
		n := s.nodes[name]
		if n == nil {
			continue
		}
		updates = append(updates, s.undoMarks(n)...)
		if n.actual.Ready == v1.ConditionTrue {
			s.comparison.settle(name, slices.ContainsFunc(n.actual.Taints, isNoExecute), now)
		}
	}
	return updates
}

// isHeartbeat reports whether an object shows a kubelet at work, compared with the last that we saw of it.
func (s *Shadow) isHeartbeat(object kube.Object, gone bool) bool {
	if gone {
		return false
	}
	switch object := object.(type) {
	case *kube.Node:
		n := s.nodes[object.Name]
		isNextVersion := n != nil && object.UID == n.actual.UID && object.Version >= n.actual.Version
		return isNextVersion && !object.Heartbeat.Equal(n.actual.Heartbeat)
	case *kube.Lease:
		last := s.leases[object.Name]
		if last == nil {
			return true
		}
		return object.Version > last.Version && !object.Renewed.Equal(last.Renewed)
	default:
		return false
	}
}

// overlayNode takes in a version of a Node, and returns what the engine should see of it.
func (s *Shadow) overlayNode(actual *kube.Node, gone bool, now time.Time) *kube.Node {
	n := s.nodes[actual.Name]
	if n != nil && actual.Version < n.actual.Version {
		// The engine has a newer version too, and drops this one.
		return actual
	}
	if n != nil && !gone && actual.UID == n.actual.UID {
		s.noteRealNodeChange(n, actual, now)
		n.masked = maskNode(n.masked, actual)
		n.actual = actual
		return n.view()
	}
	if n != nil {
		s.forgetNode(actual.Name)
	}
	if !gone {
		s.nodes[actual.Name] = newNode(actual)
	}
	return actual
}

// overlayPod takes in a version of a pod, and returns what the engine should see of it.
func (s *Shadow) overlayPod(actual *kube.Pod, gone bool, now time.Time) *kube.Pod {
	p := s.pods[actual.UID]
	if p == nil {
		p = &pod{}
		s.pods[actual.UID] = p
	} else if actual.Version < p.actual.Version {
		// The engine has a newer version too, and drops this one.
		return actual
	}
	before := p.actual
	p.actual = actual
	s.noteRealPodChange(p, before, now)
	if gone {
		delete(s.pods, actual.UID)
	}
	return p.view()
}

func (s *Shadow) storeLease(lease *kube.Lease, gone bool) {
	if gone {
		delete(s.leases, lease.Name)
		return
	}
	if last := s.leases[lease.Name]; last == nil || lease.Version > last.Version {
		s.leases[lease.Name] = lease
	}
}

// undoMarks does what a returning kubelet would: it posts its status and its pods' readiness over our marks.
func (s *Shadow) undoMarks(n *node) []kube.Update {
	if !n.writes.has(action.MarkUnknown) && !n.weMarkedPods {
		return nil
	}
	n.writes.drop(action.MarkUnknown)
	n.weMarkedPods = false
	var readyAgain []kube.Object
	for _, p := range s.pods {
		if p.actual.Node == n.actual.Name && p.writes.has(action.MarkPodNotReady) {
			p.writes.drop(action.MarkPodNotReady)
			readyAgain = append(readyAgain, p.view())
		}
	}
	return []kube.Update{*fetched(kube.Nodes, n.view()), *fetched(kube.Pods, readyAgain...)}
}

func (s *Shadow) forgetNode(name string) {
	delete(s.nodes, name)
	maps.DeleteFunc(s.pods, func(_ types.UID, p *pod) bool { return p.actual.Node == name })
	s.comparison.giveUpOn(name)
}

// forgetUnlisted forgets the objects that a complete list shows to be gone.
func (s *Shadow) forgetUnlisted(list kube.Update) {
	listed := sets.New[types.UID]()
	for _, object := range list.Objects {
		listed.Insert(object.Identity().UID)
	}
	switch list.Resource {
	case kube.Nodes:
		for name, n := range s.nodes {
			if !listed.Has(n.actual.UID) {
				s.forgetNode(name)
			}
		}
	case kube.Leases:
		maps.DeleteFunc(s.leases, func(_ string, lease *kube.Lease) bool { return !listed.Has(lease.UID) })
	case kube.Pods:
		maps.DeleteFunc(s.pods, func(uid types.UID, p *pod) bool { return covers(list, p.actual) && !listed.Has(uid) })
	}
}

// covers reports whether a list would have a pod if it existed. One node's list may be older than the pod.
func covers(list kube.Update, pod *kube.Pod) bool {
	if list.OnNode == "" {
		return true
	}
	return pod.Node == list.OnNode && pod.Version <= list.Version
}
