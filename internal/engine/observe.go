package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Observe takes in news from a watch or a list. The cache calls the observer below for each object that changes.
func (e *Engine) Observe(now time.Time, update kube.Update) {
	e.monitor.SetTime(now)
	if update.Source == kube.Interrupted {
		e.monitor.PingSoon()
		return
	}
	if update.Resource == kube.Pods {
		e.observePods(update)
		return
	}

	position := e.monitor.Position(update.Resource)
	storeRestored := update.Source == kube.Relisted && update.Version < position
	if storeRestored && update.Resource == kube.Nodes {
		e.podWatch.Rewound()
	}
	e.monitor.Answered(update.Resource)
	e.cache.Apply(update, position, e.monitor.Now())
	e.monitor.Delivered(update)
}

// observePods goes through the pod watcher, which knows which of its watches an update belongs to.
func (e *Engine) observePods(update kube.Update) {
	apply := func(update kube.Update, position kube.Version) { e.cache.Apply(update, position, e.monitor.Now()) }
	name := e.podWatch.Take(update, apply)
	e.enqueueNamed(name)
}

// observer passes each change in the cache on to the packages that it concerns.
type observer struct{ *Engine }

// Rewound implements cache.Observer.
func (e observer) Rewound() { e.monitor.Rewound() }

// LeaseChanged implements cache.Observer. This is where most heartbeats arrive.
func (e observer) LeaseChanged(info *cache.NodeInfo, old *kube.Lease) {
	e.monitor.LeaseChanged(old, info.Lease)
	n, ok := e.nodes[info.Name]
	if !ok {
		return
	}
	renewed := old != nil && info.Lease != nil && !old.Renewed.Equal(info.Lease.Renewed)
	if renewed {
		e.gaps.Renewed(&n.renewals, info)
	}
	// The heartbeat of a healthy node changes no plan.
	wasInTrouble := e.liveness.LeaseChanged(n.TrackedNode, old)
	if wasInTrouble || n.fenced.Busy {
		e.degraded.Update(&n.badTime)
		e.enqueue(n)
	}
}

// NodeChanged implements cache.Observer.
func (e observer) NodeChanged(info *cache.NodeInfo, old *kube.Node) {
	if info.Object == nil {
		e.nodeDeleted(e.nodes[info.Name], old)
		return
	}
	if old == nil {
		e.nodeAdded(info)
	} else {
		e.nodeUpdated(e.nodes[info.Name], old)
	}
	n := e.nodes[info.Name]
	e.zones.Recount(&n.membership, info)
	e.degraded.NodeChanged(&n.badTime, old, e.leading())
	e.enqueue(n)
}

func (e *Engine) nodeAdded(info *cache.NodeInfo) {
	n := &node{TrackedNode: e.liveness.Add(info)}
	n.badTime = degraded.NewNode(n.TrackedNode, &n.membership)
	e.nodes[info.Name] = n
	e.publisher.changed = true
	e.emitIfLeading(journal.Transition{Kind: journal.NodeRegistered, Node: info.Object})
}

func (e *Engine) nodeUpdated(n *node, old *kube.Node) {
	object := n.Object
	zoneCountsChange := old.Ready != object.Ready || old.Excluded != object.Excluded || old.Zone != object.Zone
	if zoneCountsChange {
		e.publisher.changed = true
	}
	e.liveness.NodeChanged(n.TrackedNode, old)
	e.emitReadiness(old, object)
	e.noticeNodeChange(old, object)
	rebooted := old.BootID != "" && old.BootID != object.BootID
	if rebooted {
		e.gaps.Rebooted(&n.renewals, n.NodeInfo)
	}
}

func (e *Engine) nodeDeleted(n *node, old *kube.Node) {
	e.publisher.changed = true
	e.emitIfLeading(journal.Transition{Kind: journal.NodeRemoved, Node: old})
	// Without its Object, the node leaves its zone.
	e.zones.Recount(&n.membership, n.NodeInfo)
	e.liveness.Forget(n.TrackedNode)
	e.degraded.Forget(&n.badTime)
	e.conditions.Forget(&n.conditionTimers)
	e.fencer.Forget(n.Name)
	e.podWatch.Forget(n.Name)
	e.timers.cancel(n)
	delete(e.nodes, n.Name)
	delete(e.troubled, n.Name)
	n.deleted = true
}

// PodChanged implements cache.Observer.
func (e observer) PodChanged(info *cache.NodeInfo, old, pod *kube.Pod) {
	n, ok := e.troubled[info.Name]
	if !ok || !n.plan.WatchPods {
		return
	}
	e.noticePodChange(n, old, pod)
	becameReady := old != nil && pod != nil && !old.Ready && pod.Ready
	if becameReady && n.State() == liveness.Confirmed {
		// Only a kubelet makes a pod Ready, so our other watches may be behind.
		e.liveness.Unconfirm(n.TrackedNode)
	}
	e.enqueue(n)
}
