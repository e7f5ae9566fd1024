package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/inventory"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness"
)

// Observe takes in news from a watch or a list.
func (e *Engine) Observe(now time.Time, update cluster.Update) {
	if e.sight.SetTime(now); update.Source == cluster.Interrupted {
		e.sight.Doubt()
		return
	}
	if update.Resource == cluster.Pods {
		e.touchNamed(e.following.Take(update, func(update cluster.Update, position cluster.Version) {
			e.inventory.Apply(update, position, e.sight.Now())
		}))
		return
	}
	if update.Resource == cluster.Nodes && update.Source == cluster.Relisted && update.Version < e.sight.Position(cluster.Nodes) {
		e.following.Rewound()
	}
	e.sight.Answered(update.Resource)
	e.inventory.Apply(update, e.sight.Position(update.Resource), e.sight.Now())
	e.sight.Delivered(update)
}

// observer passes each change in the inventory on to the packages that it concerns.
type observer struct{ *Engine }

func (e observer) Rewound() { e.sight.Rewound() }

func (e observer) NodeChanged(item *inventory.Node, old *cluster.Node) {
	n, object := e.nodes[item.Name], item.Object
	if old == nil || object == nil || old.Ready != object.Ready || old.Excluded != object.Excluded || old.Zone != object.Zone {
		e.publisher.changed = true
	}
	switch {
	case object == nil:
		e.forget(n, old)
		return
	case old == nil:
		n = &node{Node: e.liveness.Add(item)}
		n.badTime, e.nodes[item.Name] = degraded.NewNode(n.Node, &n.seat), n
		e.announce(journal.NodeRegistered, object)
	default:
		e.liveness.NodeChanged(n.Node, old)
		if e.tellReadiness(old, object); old.BootID != object.BootID && old.BootID != "" {
			e.gaps.Rebooted(&n.renewals, item)
		}
	}
	e.zones.Place(&n.seat, item)
	e.degraded.NodeChanged(&n.badTime, old, e.leading())
	e.touch(n)
}

func (e *Engine) forget(n *node, old *cluster.Node) {
	e.announce(journal.NodeRemoved, old)
	e.zones.Place(&n.seat, n.Node.Node)
	e.liveness.Forget(n.Node)
	e.degraded.Forget(&n.badTime)
	e.conditions.Forget(&n.timing)
	if e.fencing.Queue(n.Node, false) {
		e.touchAll(e.troubled)
	}
	e.fencing.Forget(n.Node)
	e.following.Forget(n.Name)
	e.timers.set(n, time.Time{})
	delete(e.nodes, n.Name)
	delete(e.troubled, n.Name)
	n.gone = true
}

func (e *Engine) announce(kind journal.Kind, object *cluster.Node) {
	if e.leading() {
		e.emit(journal.Transition{Kind: kind, Node: object})
	}
}

func (e observer) LeaseChanged(item *inventory.Node, old *cluster.Lease) {
	e.sight.LeaseChanged(old, item.Lease)
	n := e.nodes[item.Name]
	if n == nil {
		return
	}
	if old != nil && item.Lease != nil && !old.Renewed.Equal(item.Lease.Renewed) {
		e.gaps.Renewed(&n.renewals, item)
	}
	if e.liveness.LeaseChanged(n.Node, old) || e.fencing.VerdictOn(n.Node).Watchful {
		e.degraded.Judge(&n.badTime)
		e.touch(n)
	}
}

func (e observer) PodChanged(item *inventory.Node, old, pod *cluster.Pod) {
	n := e.troubled[item.Name]
	if n == nil || !n.plan.PodsMatter {
		return
	}
	if n.State() == liveness.Confirmed && old != nil && pod != nil && pod.InService && !old.InService {
		// Only a kubelet does that, so our other watches may be behind.
		e.liveness.Doubt(n.Node)
	}
	e.touch(n)
}
