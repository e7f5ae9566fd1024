// Package cache is our copy of the nodes, Leases and pods. It merges watches,
// lists and the answers to our own requests, whichever is newest. Objects are known
// by UID, and what we remember of one goes when it goes.
package cache

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// NodeInfo is all that goes by one node name. A Lease or pods can be there without an Object.
type NodeInfo struct {
	Name   string
	Object *kube.Node
	Lease  *kube.Lease
	Pods   []*PodInfo
	// What applies to it, and the Clocks of its NoExecute taints, follow from Object.
	policy.Match
	Clocks []eviction.Clock
	// SettingsChanged is when its Settings last changed, and Unpaused when its last scoped pause ended.
	SettingsChanged, Unpaused time.Time

	seen, leaseSeen time.Time
	attempts        *Attempts
}

// PodInfo is one pod on a Node.
type PodInfo struct {
	*kube.Pod
	// Landed is its arrival, on our clock.
	Landed time.Time
	// EvictionScheduled says that it had a deadline in the latest plan.
	EvictionScheduled bool

	seen     time.Time
	attempts *Attempts
}

// Pod returns the pod with a UID, or nil.
func (n *NodeInfo) Pod(uid types.UID) *PodInfo {
	if i := slices.IndexFunc(n.Pods, func(p *PodInfo) bool { return p.UID == uid }); i >= 0 {
		return n.Pods[i]
	}
	return nil
}

// Observer hears of each change once it is made. Nil stands for an object that is not there.
type Observer interface {
	NodeChanged(n *NodeInfo, old *kube.Node)
	LeaseChanged(n *NodeInfo, old *kube.Lease)
	PodChanged(n *NodeInfo, old, pod *kube.Pod)
	// Rewound says that the store went back in time, as after a restore.
	Rewound()
}

// Cache is not safe for concurrent use.
type Cache struct {
	nodes     map[string]*NodeInfo
	policySet *policy.Set
	policies  []records.Policy
	observer  Observer
}

// New returns an empty Inventory.
func New(book *policy.Set, observer Observer) *Cache {
	return &Cache{nodes: map[string]*NodeInfo{}, policySet: book, observer: observer}
}

// intake is one Update being taken in.
type intake struct {
	*Cache
	kube.Update
	// position is how far the watch had come before it.
	position kube.Version
	now      time.Time
}

// Apply takes in an update, given how far its resource's watch had come.
func (inv *Cache) Apply(update kube.Update, position kube.Version, now time.Time) {
	in := intake{inv, update, position, now}
	for _, object := range update.Objects {
		if update.Gone {
			inv.Remove(object)
		} else if name := nodeName(object); name != "" {
			in.put(name, object)
		}
	}
	if update.Source == kube.Listed || update.Source == kube.Relisted {
		in.removeUnlisted()
	}
}

func nodeName(object kube.Object) string {
	if pod, ok := object.(*kube.Pod); ok {
		return pod.Node
	}
	return object.Identity().Name
}

func (in *intake) put(name string, object kube.Object) {
	n := in.nodes[name]
	if n == nil {
		n = &NodeInfo{Name: name}
		in.nodes[name] = n
	}
	switch object := object.(type) {
	case *kube.Node:
		in.putNode(n, object)
	case *kube.Lease:
		if old := n.Lease; old == nil && in.isNew(&object.Meta) || old != nil && in.supersedes(&object.Meta, &old.Meta, n.leaseSeen) {
			n.Lease, n.leaseSeen = object, in.now
			in.observer.LeaseChanged(n, old)
		}
	case *kube.Pod:
		in.putPod(n, object)
	}
	in.dropIfEmpty(n)
}

func (in *intake) rewound() bool { return in.Source == kube.Relisted && in.Version < in.position }

// isNew reports whether to take an object that we lack. If the watch is past it,
// it has also seen it deleted.
func (in *intake) isNew(object *kube.Meta) bool {
	return in.Source == kube.Watched || in.Source == kube.Relisted || object.Version > in.position
}

// supersedes reports whether an object replaces our copy, which arrived at seen.
func (in *intake) supersedes(object, known *kube.Meta, seen time.Time) bool {
	if object.Version >= known.Version || in.rewound() {
		return true
	}
	// A read that began after our copy arrived is older only if the store was restored.
	restored := seen.Before(in.Asked)
	if restored && in.Source != kube.Relisted {
		in.observer.Rewound()
	}
	return restored
}

func (in *intake) putNode(n *NodeInfo, object *kube.Node) {
	switch {
	case n.Object == nil && !in.isNew(&object.Meta), n.Object != nil && !in.supersedes(&object.Meta, &n.Object.Meta, n.seen):
		return
	case n.Object != nil && n.Object.UID != object.UID:
		in.forgetNode(n)
	case n.attempts != nil && n.Object.Version != object.Version:
		n.attempts.Stale = false
	}
	old := n.Object
	n.Object, n.seen, n.Clocks = object, in.now, eviction.Clocks(n.Clocks, object, in.now)
	if old == nil || old.Labels != object.Labels {
		in.match(n, in.now, old == nil)
	}
	in.observer.NodeChanged(n, old)
}

func (inv *Cache) forgetNode(n *NodeInfo) {
	old := n.Object
	n.Object, n.Clocks, n.attempts, n.Pause, n.SettingsChanged, n.Unpaused = nil, nil, nil, nil, time.Time{}, time.Time{}
	for _, p := range n.Pods {
		p.EvictionScheduled = false
		p.CancelEviction()
	}
	inv.observer.NodeChanged(n, old)
}

func (in *intake) putPod(n *NodeInfo, object *kube.Pod) {
	p := n.Pod(object.UID)
	switch {
	case p == nil && !in.isNew(&object.Meta), p != nil && !in.supersedes(&object.Meta, &p.Meta, p.seen):
		return
	case p == nil:
		p = &PodInfo{}
		n.Pods = append(n.Pods, p)
	case p.attempts != nil && p.Version != object.Version:
		p.attempts.Stale = false
	}
	old := p.Pod
	if old == nil || object.ArrivedUnix > old.ArrivedUnix {
		p.Landed = kube.NotBefore(object.Arrived(), in.now)
	}
	p.Pod, p.seen = object, in.now
	in.observer.PodChanged(n, old, object)
}

// Remove forgets an object, unless its name has gone to another since.
func (inv *Cache) Remove(object kube.Object) {
	n, uid := inv.nodes[nodeName(object)], object.Identity().UID
	if n == nil {
		return
	}
	switch lease, pod := n.Lease, n.Pod(uid); {
	case n.Object != nil && n.Object.UID == uid:
		inv.forgetNode(n)
	case lease != nil && lease.UID == uid:
		n.Lease = nil
		inv.observer.LeaseChanged(n, lease)
	case pod != nil:
		n.Pods = slices.DeleteFunc(n.Pods, func(p *PodInfo) bool { return p == pod })
		inv.observer.PodChanged(n, pod.Pod, nil)
	}
	inv.dropIfEmpty(n)
}

// KeepPods forgets the pods of all nodes but those that keep accepts, and tells nobody: they are not gone.
func (inv *Cache) KeepPods(keep func(node string) bool) {
	for _, n := range inv.nodes {
		if len(n.Pods) > 0 && !keep(n.Name) {
			n.Pods = nil
			inv.dropIfEmpty(n)
		}
	}
}

func (inv *Cache) dropIfEmpty(n *NodeInfo) {
	if n.Object == nil && n.Lease == nil && len(n.Pods) == 0 {
		delete(inv.nodes, n.Name)
	}
}

// removeUnlisted forgets what a complete list lacks, unless it is newer than the list.
func (in *intake) removeUnlisted() {
	listed := make(sets.Set[types.UID], len(in.Objects))
	for _, object := range in.Objects {
		listed.Insert(object.Identity().UID)
	}
	var gone []kube.Object
	check := func(object kube.Object) {
		if meta := object.Identity(); !listed.Has(meta.UID) && (meta.Version <= in.Version || in.rewound()) {
			gone = append(gone, object)
		}
	}
	scope := in.nodes
	if in.OnNode != "" {
		scope = map[string]*NodeInfo{in.OnNode: in.nodes[in.OnNode]}
	}
	for _, n := range scope {
		switch {
		case n == nil:
		case in.Resource == kube.Nodes && n.Object != nil:
			check(n.Object)
		case in.Resource == kube.Leases && n.Lease != nil:
			check(n.Lease)
		case in.Resource == kube.Pods:
			for _, p := range n.Pods {
				check(p.Pod)
			}
		}
	}
	// The order of a map must not decide which node is planned first.
	slices.SortFunc(gone, func(a, b kube.Object) int { return cmp.Compare(a.Identity().UID, b.Identity().UID) })
	for _, object := range gone {
		in.Remove(object)
	}
}
