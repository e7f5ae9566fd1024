package engine

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
)

// intake is one Update being taken in.
type intake struct {
	cluster.Update
	// position is how far the watch had come before it.
	position cluster.Version
}

// rewound reports whether the store went back in time, as after a restore.
func (in *intake) rewound() bool { return in.Source == cluster.Relisted && in.Version < in.position }

// isNew reports whether to take an object that we lack. If the watch is past it,
// it has also seen it deleted.
func (in *intake) isNew(object *cluster.Meta) bool {
	return in.Source == cluster.Watched || in.Source == cluster.Relisted || object.Version > in.position
}

// supersedes reports whether an object replaces our copy, which arrived at seen.
func (e *Engine) supersedes(in *intake, object, known *cluster.Meta, seen time.Time) bool {
	if object.Version >= known.Version || in.rewound() {
		return true
	}
	// A read that began after our copy arrived is older only if the store was restored.
	restored := seen.Before(in.Asked)
	if restored && in.Source != cluster.Relisted {
		e.startOver()
	}
	return restored
}

// Observe takes in news from a watch or a list.
func (e *Engine) Observe(now time.Time, update cluster.Update) {
	e.setTime(now)
	if update.Source == cluster.Interrupted {
		e.sight.probeWanted = true
		return
	}
	if update.Resource == cluster.Leases {
		e.leasesAnswered()
	}
	in := &intake{Update: update, position: e.views[update.Resource].position}
	for _, object := range update.Objects {
		if update.Gone {
			e.remove(object)
			continue
		}
		switch object := object.(type) {
		case *cluster.Node:
			e.observeNode(in, object)
		case *cluster.Lease:
			e.observeLease(in, object)
		case *cluster.Pod:
			e.observePod(in, object)
		}
	}
	if update.Source == cluster.Listed || update.Source == cluster.Relisted {
		e.removeUnlisted(in)
	}
	e.views[update.Resource].record(update, e.now)
	if e.holds.synced.IsZero() && e.Synced() {
		e.holds.synced = e.now
		e.noticeEndOfFullDisruption()
	}
}

func (e *Engine) nodeNamed(name string) *node {
	n := e.nodes[name]
	if n == nil {
		n = &node{name: name}
		e.nodes[name] = n
	}
	return n
}

func (e *Engine) dropIfEmpty(n *node) {
	if n.obj == nil && n.lease == nil && len(n.pods) == 0 {
		delete(e.nodes, n.name)
	}
}

func (e *Engine) observeNode(in *intake, obj *cluster.Node) {
	n := e.nodeNamed(obj.Name)
	if n.obj == nil && !in.isNew(&obj.Meta) || n.obj != nil && !e.supersedes(in, &obj.Meta, &n.obj.Meta, n.seen) {
		e.dropIfEmpty(n)
		return
	}
	if n.obj != nil && n.obj.UID != obj.UID {
		e.forgetNode(n)
	}
	old := n.obj
	e.leaveZone(n, obj.Zone)
	n.obj, n.seen, n.clocks = obj, e.now, eviction.Clocks(n.clocks, obj, e.now)
	e.joinZone(n, old)
	if n.work != nil && old.Version != obj.Version {
		n.work.stale = false
	}

	e.followReadiness(n)

	switch {
	case old == nil:
		e.nodeCount++
		e.firstSight(n)
		if e.leading() {
			e.announceRegistered(n)
		}
	case !obj.Heartbeat.Equal(old.Heartbeat) && (!obj.Heartbeat.IsZero() || obj.Ready != v1.ConditionUnknown),
		old.Ready == "" && obj.Ready != "" && obj.Ready != v1.ConditionUnknown:
		e.heardAgain(n)
	}
	e.followDegradedCondition(n, old)
	e.trackEpisode(n)
	e.touch(n)
}

func (e *Engine) forgetNode(n *node) {
	if e.leading() {
		e.announceRemoved(n)
	}
	e.leaveQueues(n)
	e.leaveZone(n, n.obj.Zone)
	e.tracker.Forget(&n.pulse)
	e.timers.cancel(n)
	e.setOverdue(n, false)
	e.history.forget(n)
	delete(e.troubled, n.name)
	e.nodeCount--
	n.incarnation = incarnation{}
}

func (e *Engine) observeLease(in *intake, lease *cluster.Lease) {
	n := e.nodeNamed(lease.Name)
	old := n.lease
	if old == nil && !in.isNew(&lease.Meta) || old != nil && !e.supersedes(in, &lease.Meta, &old.Meta, n.leaseSeen) {
		e.dropIfEmpty(n)
		return
	}
	e.setLease(n, lease)
	if old != nil && old.Renewed.Equal(lease.Renewed) {
		return
	}
	if old != nil {
		e.sight.leaseChanged = e.now
		e.WriteSeen(e.now)
	}
	switch {
	case n.obj == nil:
	case old == nil && n.presumed && !e.views[cluster.Leases].synced:
		// Finding the Lease of a node that was down before we started is no sign of life.
		e.tracker.Presume(&n.pulse, e.sight.Stamp(e.now))
		e.touch(n)
	case old == nil:
		e.heartbeat(n)
	default:
		e.heardAgain(n)
	}
}

func (e *Engine) observePod(in *intake, obj *cluster.Pod) {
	if obj.Node == "" {
		return
	}
	n := e.nodeNamed(obj.Node)
	switch i := n.podIndex(obj.UID); {
	case i >= 0 && e.supersedes(in, &obj.Meta, &n.pods[i].obj.Meta, n.pods[i].seen):
		p := n.pods[i]
		if obj.ArrivedUnix > p.obj.ArrivedUnix {
			p.arrived = cluster.NotBefore(obj.Arrived(), e.now)
		}
		if p.work != nil && p.obj.Version != obj.Version {
			p.work.stale = false
		}
		if n.silent && obj.InService && !p.obj.InService {
			// Only a kubelet does that, so our other watches may be behind: look again.
			n.silent, n.expired = false, time.Time{}
			e.touch(n)
		}
		p.obj, p.seen = obj, e.now
	case i < 0 && in.isNew(&obj.Meta):
		n.pods = append(n.pods, &pod{obj: obj, seen: e.now, arrived: cluster.NotBefore(obj.Arrived(), e.now)})
	default:
		e.dropIfEmpty(n)
		return
	}
	e.podsChanged(n)
}

// podsChanged costs a healthy node nothing.
func (e *Engine) podsChanged(n *node) {
	if n.silent || len(n.clocks) > 0 || n.degraded.is {
		e.touch(n)
	}
}

// remove forgets an object, unless its name has gone to another since.
func (e *Engine) remove(object cluster.Object) {
	name := object.Identity().Name
	if p, ok := object.(*cluster.Pod); ok {
		name = p.Node
	}
	n := e.nodes[name]
	if n == nil {
		return
	}
	switch object := object.(type) {
	case *cluster.Node:
		if n.obj != nil && n.obj.UID == object.UID {
			e.forgetNode(n)
		}
	case *cluster.Lease:
		if n.lease != nil && n.lease.UID == object.UID {
			e.setLease(n, nil)
		}
	case *cluster.Pod:
		if i := n.podIndex(object.UID); i >= 0 {
			n.pods = slices.Delete(n.pods, i, i+1)
			e.podsChanged(n)
		}
	}
	e.dropIfEmpty(n)
}

// removeUnlisted forgets what a complete list lacks, unless it is newer than the list.
func (e *Engine) removeUnlisted(in *intake) {
	listed := make(sets.Set[types.UID], len(in.Objects))
	for _, object := range in.Objects {
		listed.Insert(object.Identity().UID)
	}
	var gone []cluster.Object
	check := func(object cluster.Object) {
		if meta := object.Identity(); !listed.Has(meta.UID) && (meta.Version <= in.Version || in.rewound()) {
			gone = append(gone, object)
		}
	}
	scope := e.nodes
	if in.OnNode != "" {
		scope = map[string]*node{in.OnNode: e.nodes[in.OnNode]}
	}
	for _, n := range scope {
		switch {
		case n == nil:
		case in.Resource == cluster.Nodes && n.obj != nil:
			check(n.obj)
		case in.Resource == cluster.Leases && n.lease != nil:
			check(n.lease)
		case in.Resource == cluster.Pods:
			for _, p := range n.pods {
				check(p.obj)
			}
		}
	}
	for _, object := range gone {
		e.remove(object)
	}
}
