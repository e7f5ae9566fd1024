package cache

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

// merge is one Update on its way into the Cache.
type merge struct {
	cache  *Cache
	update kube.Update
	// position is the resourceVersion that the resource's watch had reached before the update.
	position kube.Version
	now      time.Time
}

// Apply merges an update into the Cache. position is the resourceVersion that the resource's watch had reached.
func (c *Cache) Apply(update kube.Update, position kube.Version, now time.Time) {
	m := merge{cache: c, update: update, position: position, now: now}
	for _, object := range update.Objects {
		if update.Gone {
			c.Remove(object)
		} else {
			m.put(object)
		}
	}
	if update.Source == kube.Listed || update.Source == kube.Relisted {
		m.removeUnlisted()
	}
}

func (m *merge) put(object kube.Object) {
	name := nodeName(object)
	if name == "" {
		return
	}
	n := m.cache.nodes[name]
	if n == nil {
		n = &NodeInfo{Name: name}
		m.cache.nodes[name] = n
	}
	switch object := object.(type) {
	case *kube.Node:
		m.putNode(n, object)
	case *kube.Lease:
		m.putLease(n, object)
	case *kube.Pod:
		m.putPod(n, object)
	}
	m.cache.dropIfEmpty(n)
}

func (m *merge) putNode(n *NodeInfo, node *kube.Node) {
	if n.Object == nil {
		if m.shouldAdd(node) {
			m.storeNode(n, node)
		}
		return
	}
	if !m.shouldReplace(n.Object, node, n.objectStored) {
		return
	}
	if n.Object.UID != node.UID {
		m.cache.removeNode(n)
	} else if n.attempts != nil && n.Object.Version != node.Version {
		n.attempts.Stale = false
	}
	m.storeNode(n, node)
}

func (m *merge) storeNode(n *NodeInfo, node *kube.Node) {
	old := n.Object
	n.Object = node
	n.objectStored = m.now
	n.Clocks = eviction.Clocks(n.Clocks, node, m.now)
	isNew := old == nil
	if isNew || old.Labels != node.Labels {
		m.cache.match(n, m.now, isNew)
	}
	m.cache.observer.NodeChanged(n, old)
}

func (m *merge) putLease(n *NodeInfo, lease *kube.Lease) {
	old := n.Lease
	if old == nil && !m.shouldAdd(lease) {
		return
	}
	if old != nil && !m.shouldReplace(old, lease, n.leaseStored) {
		return
	}
	n.Lease = lease
	n.leaseStored = m.now
	m.cache.observer.LeaseChanged(n, old)
}

func (m *merge) putPod(n *NodeInfo, pod *kube.Pod) {
	info := n.Pod(pod.UID)
	if info == nil {
		if m.shouldAdd(pod) {
			info = &PodInfo{}
			n.Pods = append(n.Pods, info)
			m.storePod(n, info, pod)
		}
		return
	}
	if !m.shouldReplace(info.Pod, pod, info.stored) {
		return
	}
	if info.attempts != nil && info.Version != pod.Version {
		info.attempts.Stale = false
	}
	m.storePod(n, info, pod)
}

func (m *merge) storePod(n *NodeInfo, info *PodInfo, pod *kube.Pod) {
	old := info.Pod
	if old == nil || pod.ArrivedUnix > old.ArrivedUnix {
		info.ArrivedAt = kube.NotBefore(pod.Arrived(), m.now)
	}
	info.Pod = pod
	info.stored = m.now
	m.cache.observer.PodChanged(n, old, pod)
}

// shouldAdd reports whether to take an object that we lack. If a read
// returns a version that the watch has passed, the watch has also seen the object deleted.
func (m *merge) shouldAdd(object kube.Object) bool {
	fromWatch := m.update.Source == kube.Watched || m.update.Source == kube.Relisted
	return fromWatch || object.Identity().Version > m.position
}

// shouldReplace reports whether an object replaces our copy, which arrived at the time stored.
// It tells the Observer if the object shows that etcd was restored.
func (m *merge) shouldReplace(ours, object kube.Object, stored time.Time) bool {
	if object.Identity().Version >= ours.Identity().Version || m.listedAfterRestore() {
		return true
	}
	// A read that was sent after our copy arrived can return an older version only if etcd was restored.
	restored := stored.Before(m.update.Asked)
	if restored && m.update.Source != kube.Relisted {
		m.cache.observer.Rewound()
	}
	return restored
}

// listedAfterRestore reports whether the update starts a new watch from before where the old one was.
func (m *merge) listedAfterRestore() bool {
	return m.update.Source == kube.Relisted && m.update.Version < m.position
}

// removeUnlisted forgets each object that a complete list lacks, unless the object is newer than the list.
func (m *merge) removeUnlisted() {
	listed := make(sets.Set[types.UID], len(m.update.Objects))
	for _, object := range m.update.Objects {
		listed.Insert(object.Identity().UID)
	}
	gone := slices.DeleteFunc(m.cachedInScope(), func(object kube.Object) bool {
		newerThanList := object.Identity().Version > m.update.Version && !m.listedAfterRestore()
		return newerThanList || listed.Has(object.Identity().UID)
	})
	// The order of a map must not decide which node is planned first.
	slices.SortFunc(gone, func(a, b kube.Object) int { return cmp.Compare(a.Identity().UID, b.Identity().UID) })
	for _, object := range gone {
		m.cache.Remove(object)
	}
}

// cachedInScope returns our copies of the objects that the list asked for.
func (m *merge) cachedInScope() []kube.Object {
	if m.update.OnNode != "" {
		return appendObjects(nil, m.cache.nodes[m.update.OnNode], m.update.Resource)
	}
	var objects []kube.Object
	for _, n := range m.cache.nodes {
		objects = appendObjects(objects, n, m.update.Resource)
	}
	return objects
}

func appendObjects(objects []kube.Object, n *NodeInfo, resource kube.Resource) []kube.Object {
	if n == nil {
		return objects
	}
	switch {
	case resource == kube.Nodes && n.Object != nil:
		objects = append(objects, n.Object)
	case resource == kube.Leases && n.Lease != nil:
		objects = append(objects, n.Lease)
	case resource == kube.Pods:
		for _, pod := range n.Pods {
			objects = append(objects, pod.Pod)
		}
	}
	return objects
}
