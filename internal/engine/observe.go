package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Observe takes in news from a watch or a list.
func (e *Engine) Observe(now time.Time, update kube.Update) {
	if e.monitor.SetTime(now); update.Source == kube.Interrupted {
		e.monitor.Doubt()
		return
	}
	if update.Resource == kube.Pods {
		e.enqueueNamed(e.podWatch.Take(update, func(update kube.Update, position kube.Version) {
			e.cache.Apply(update, position, e.monitor.Now())
		}))
		return
	}
	if update.Resource == kube.Nodes && update.Source == kube.Relisted && update.Version < e.monitor.Position(kube.Nodes) {
		e.podWatch.Rewound()
	}
	e.monitor.Answered(update.Resource)
	e.cache.Apply(update, e.monitor.Position(update.Resource), e.monitor.Now())
	e.monitor.Delivered(update)
}

// observer passes each change in the inventory on to the packages that it concerns.
type observer struct{ *Engine }

func (e observer) Rewound() { e.monitor.Rewound() }

func (e observer) NodeChanged(item *cache.NodeInfo, old *kube.Node) {
	n, object := e.nodes[item.Name], item.Object
	if old == nil || object == nil || old.Ready != object.Ready || old.Excluded != object.Excluded || old.Zone != object.Zone {
		e.publisher.changed = true
	}
	switch {
	case object == nil:
		e.forget(n, old)
		return
	case old == nil:
		n = &node{TrackedNode: e.liveness.Add(item)}
		n.badTime, e.nodes[item.Name] = degraded.NewNode(n.TrackedNode, &n.membership), n
		e.announce(journal.NodeRegistered, object)
	default:
		e.liveness.NodeChanged(n.TrackedNode, old)
		if e.tellReadiness(old, object); old.BootID != object.BootID && old.BootID != "" {
			e.gaps.Rebooted(&n.renewals, item)
		}
	}
	e.zones.Place(&n.membership, item)
	e.degraded.NodeChanged(&n.badTime, old, e.leading())
	e.enqueue(n)
}

func (e *Engine) forget(n *node, old *kube.Node) {
	e.announce(journal.NodeRemoved, old)
	e.zones.Place(&n.membership, n.TrackedNode.NodeInfo)
	e.liveness.Forget(n.TrackedNode)
	e.degraded.Forget(&n.badTime)
	e.conditions.Forget(&n.timing)
	e.fencer.Forget(n.Name)
	e.podWatch.Forget(n.Name)
	e.timers.set(n, time.Time{})
	delete(e.nodes, n.Name)
	delete(e.troubled, n.Name)
	n.gone = true
}

func (e *Engine) announce(kind journal.Kind, object *kube.Node) {
	if e.leading() {
		e.emit(journal.Transition{Kind: kind, Node: object})
	}
}

func (e observer) LeaseChanged(item *cache.NodeInfo, old *kube.Lease) {
	e.monitor.LeaseChanged(old, item.Lease)
	n := e.nodes[item.Name]
	if n == nil {
		return
	}
	if old != nil && item.Lease != nil && !old.Renewed.Equal(item.Lease.Renewed) {
		e.gaps.Renewed(&n.renewals, item)
	}
	if e.liveness.LeaseChanged(n.TrackedNode, old) || n.fenced.Busy {
		e.degraded.Judge(&n.badTime)
		e.enqueue(n)
	}
}

func (e observer) PodChanged(item *cache.NodeInfo, old, pod *kube.Pod) {
	n := e.troubled[item.Name]
	if n == nil || !n.plan.PodsMatter {
		return
	}
	if n.State() == liveness.Confirmed && old != nil && pod != nil && pod.Ready && !old.Ready {
		// Only a kubelet does that, so our other watches may be behind.
		e.liveness.Doubt(n.TrackedNode)
	}
	e.enqueue(n)
}
