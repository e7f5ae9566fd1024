// Package cache is our copy of the cluster's nodes, their Leases, and the pods of the nodes that are in trouble.
//
// An informer's store learns only from its watch. This cache also takes lists and the answers to our own requests, and
// keeps whichever has the highest resourceVersion, so a watch that lags neither undoes our writes nor hides a
// heartbeat that a list has shown (apply.go). An Observer is told of each change as it is made.
//
// Objects are known by UID. What we remember about an object goes when the object goes, so a new object inherits
// nothing from an old one of the same name.
package cache

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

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

	// Match is the settings and the scoped pause that apply to the Object.
	policy.Match
	// Clocks has one entry for each of the Object's NoExecute taints.
	Clocks []eviction.Clock
	// SettingsChanged is when the node's Settings last changed.
	SettingsChanged time.Time
	// Unpaused is when the node's last scoped pause ended.
	Unpaused time.Time

	// objectStored and leaseStored are when our copies arrived.
	objectStored time.Time
	leaseStored  time.Time
	attempts     *Attempts
}

// PodInfo is one pod on a node.
type PodInfo struct {
	*kube.Pod
	// ArrivedAt is when the pod came to its node, on our clock.
	ArrivedAt time.Time
	// EvictionScheduled says that the pod had a deadline in the latest plan.
	EvictionScheduled bool

	// stored is when our copy arrived.
	stored   time.Time
	attempts *Attempts
}

// Pod returns the node's pod with a UID, or nil.
func (n *NodeInfo) Pod(uid types.UID) *PodInfo {
	for _, pod := range n.Pods {
		if pod.UID == uid {
			return pod
		}
	}
	return nil
}

// Observer is told of each change once it is made. Nil stands for an object that is not there.
type Observer interface {
	NodeChanged(n *NodeInfo, old *kube.Node)
	LeaseChanged(n *NodeInfo, old *kube.Lease)
	PodChanged(n *NodeInfo, old, pod *kube.Pod)
	// Rewound says that resourceVersions have gone backwards, as they do when etcd is restored from a backup.
	Rewound()
}

// Cache holds a NodeInfo for each node name. It is not safe for concurrent use.
type Cache struct {
	nodes     map[string]*NodeInfo
	policySet *policy.Set
	policies  []records.Policy
	observer  Observer
}

// New returns an empty Cache.
func New(policySet *policy.Set, observer Observer) *Cache {
	return &Cache{nodes: map[string]*NodeInfo{}, policySet: policySet, observer: observer}
}

// nodeName returns the name of the NodeInfo that an object belongs in. It is empty for a pod that is not bound.
func nodeName(object kube.Object) string {
	if pod, ok := object.(*kube.Pod); ok {
		return pod.Node
	}
	return object.Identity().Name
}

// Remove forgets an object. It leaves alone another object that has taken the name.
func (c *Cache) Remove(object kube.Object) {
	n := c.nodes[nodeName(object)]
	if n == nil {
		return
	}
	uid := object.Identity().UID
	switch {
	case n.Object != nil && n.Object.UID == uid:
		c.removeNode(n)
	case n.Lease != nil && n.Lease.UID == uid:
		c.removeLease(n)
	default:
		c.removePod(n, uid)
	}
	c.dropIfEmpty(n)
}

func (c *Cache) removeNode(n *NodeInfo) {
	old := n.Object
	n.Object = nil
	n.Clocks = nil
	n.Pause = nil
	n.SettingsChanged = time.Time{}
	n.Unpaused = time.Time{}
	n.attempts = nil
	for _, pod := range n.Pods {
		pod.EvictionScheduled = false
		pod.CancelEviction()
	}
	c.observer.NodeChanged(n, old)
}

func (c *Cache) removeLease(n *NodeInfo) {
	old := n.Lease
	n.Lease = nil
	c.observer.LeaseChanged(n, old)
}

func (c *Cache) removePod(n *NodeInfo, uid types.UID) {
	pod := n.Pod(uid)
	if pod == nil {
		return
	}
	n.Pods = slices.DeleteFunc(n.Pods, func(other *PodInfo) bool { return other == pod })
	c.observer.PodChanged(n, pod.Pod, nil)
}

// KeepPods forgets the pods of all nodes but those that keep accepts. The Observer is not told: the pods still exist.
func (c *Cache) KeepPods(keep func(node string) bool) {
	for _, n := range c.nodes {
		if len(n.Pods) > 0 && !keep(n.Name) {
			n.Pods = nil
			c.dropIfEmpty(n)
		}
	}
}

func (c *Cache) dropIfEmpty(n *NodeInfo) {
	if n.Object == nil && n.Lease == nil && len(n.Pods) == 0 {
		delete(c.nodes, n.Name)
	}
}

// HasNoExecuteTaint reports whether any taint of the node can evict a pod.
func (n *NodeInfo) HasNoExecuteTaint() bool { return len(n.Clocks) > 0 }
