// Package liveness tracks each node's heartbeats, and says how far a silent node is from being declared dead.
//
// A heartbeat is a new renewTime in the node's Lease, or a new lastHeartbeatTime in its Ready condition. Only the
// change counts, never the time in it, so a node's clock may be wrong. Silence is measured on the clock of package
// reachability, which stands still while we could not have received a heartbeat.
//
// A silent node goes from Alive through Late to AwaitingLeaseRead, and is Confirmed only once a live read of its Lease agrees
// with the cache (state.go). Nodes wait in queues in the order of their last heartbeats, so those that renew in time
// are never looked at (queues.go). An Unknown node that is heard again gets time to post its status (outage.go).
package liveness

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Tracker holds the liveness of all nodes.
type Tracker struct {
	monitor *reachability.Monitor
	emit    journal.Stream

	// Every node is either in one of the queues or in the quiet set.
	queues []*heartbeatQueue
	quiet  map[*TrackedNode]struct{}

	// nodeCount counts all nodes, and deadCount those whose grace period is over.
	nodeCount int
	deadCount int
	// lastDeadHeard is the latest last heartbeat of any node whose grace period has run out.
	lastDeadHeard time.Time
	// graceRestart is when every node last got a new grace period.
	graceRestart reachability.Stamp
	revision     uint64
}

// NewTracker returns a Tracker without nodes.
func NewTracker(monitor *reachability.Monitor, emit journal.Stream) *Tracker {
	return &Tracker{monitor: monitor, emit: emit, quiet: map[*TrackedNode]struct{}{}}
}

// Revision changes whenever what NotHeardSince yields may have changed, so that a count of those nodes can be cached.
func (t *Tracker) Revision() uint64 { return t.revision }

// Living counts the nodes that are Alive or Late.
func (t *Tracker) Living() int { return t.nodeCount - t.deadCount }

// Add starts to track a node. Seeing it for the first time counts as a heartbeat, unless it is known to be down.
func (t *Tracker) Add(info *cache.NodeInfo) *TrackedNode {
	n := &TrackedNode{
		NodeInfo:     info,
		heard:        t.monitor.Stamp(),
		foundUnknown: info.Object.Ready == v1.ConditionUnknown,
	}
	t.nodeCount++
	t.makeQuiet(n)

	// A node that comes after the first list was either created just now, or while we were blind.
	neverReported := n.Object.Ready == "" && n.Lease == nil && !t.monitor.Listed(kube.Nodes)
	if neverReported {
		n.heard.At = kube.NotBefore(n.Object.Created, t.monitor.Now())
	} else if !n.foundUnknown {
		t.enqueue(n)
	}
	t.trackOutage(n)
	return n
}

// AdoptSilence sets when a node's silence began, and whether with a heartbeat. It is only for simulations.
func (t *Tracker) AdoptSilence(n *TrackedNode, since time.Time, heartbeat bool) {
	t.makeQuiet(n)
	n.heard = t.monitor.Stamp()
	n.heard.At = since
	if heartbeat {
		// A simulation starts a little in the past, and a heartbeat ahead of it would pass for a sign of life.
		n.lastHeartbeat = slices.MinFunc([]time.Time{since, t.monitor.Now()}, time.Time.Compare)
	}
}

// Forget stops tracking a node.
func (t *Tracker) Forget(n *TrackedNode) {
	t.makeQuiet(n)
	delete(t.quiet, n)
	t.nodeCount--
	if n.state.pastGrace() {
		t.deadCount--
	}
}

// NodeChanged records a new version of a Node, or new settings for it.
func (t *Tracker) NodeChanged(n *TrackedNode, old *kube.Node) {
	t.revision++
	t.trackOutage(n)
	if !n.Quiet() && n.quietAfter() < n.queue.timeout {
		// The node's settings have changed, and its queue would give it too long.
		t.makeQuiet(n)
	}
	if kubeletPostedStatus(old, n.Object) {
		t.recordHeartbeat(n)
	}
}

// kubeletPostedStatus tells a kubelet's write of the Ready condition from a controller's, which sets it to Unknown.
func kubeletPostedStatus(old, node *kube.Node) bool {
	heartbeatChanged := !node.Heartbeat.Equal(old.Heartbeat)
	if node.Ready == v1.ConditionUnknown {
		return heartbeatChanged && !node.Heartbeat.IsZero()
	}
	firstStatus := old.Ready == "" && node.Ready != ""
	return heartbeatChanged || firstStatus
}

// LeaseChanged records a new version of a node's Lease, and reports whether the node needs a new plan.
// A renewal that comes in time needs none.
func (t *Tracker) LeaseChanged(n *TrackedNode, old *kube.Lease) bool {
	if n.Lease == nil {
		return false
	}
	if old == nil {
		return t.leaseFound(n)
	}
	if old.Renewed.Equal(n.Lease.Renewed) {
		return false
	}
	n.followPace(old)
	return t.recordHeartbeat(n)
}

// leaseFound handles a Lease that we see for the first time. We cannot tell when it was last renewed.
func (t *Tracker) leaseFound(n *TrackedNode) (needsPlan bool) {
	if n.foundUnknown && !t.monitor.Listed(kube.Leases) {
		// Finding the Lease of a node that was down before we started is no sign of life.
		n.heard = t.monitor.Stamp()
		t.revision++
		return true
	}
	wasQuiet := n.Quiet()
	t.becomeAlive(n)
	return wasQuiet
}

func (t *Tracker) recordHeartbeat(n *TrackedNode) (needsPlan bool) {
	wasQuiet := n.Quiet()
	returns := n.Object.Ready == v1.ConditionUnknown && !n.outage.kubeletReturned()
	if returns {
		n.outage.returned = t.monitor.Stamp()
	}
	n.lastHeartbeat = t.monitor.Now()
	t.becomeAlive(n)
	return wasQuiet || returns
}

// Silence returns for how long we could have heard from a node, and did not.
func (t *Tracker) Silence(n *TrackedNode) time.Duration { return t.monitor.Since(n.heard) }

// Late reports whether a node is Late or worse at this moment, even if Update has yet to say so.
func (t *Tracker) Late(n *TrackedNode) bool {
	if !n.Quiet() {
		return false
	}
	return n.state == Confirmed || t.Silence(n) >= n.LateAfter()
}

// Cutoff returns the time after which every node that outlived a dead one has renewed its Lease. Nodes not heard
// since then probably died with it, although with a short grace period they are not Late yet. Nil stands for the
// node that died last. The result is zero if there is no dead node.
func (t *Tracker) Cutoff(dead *TrackedNode) time.Time {
	if dead == nil {
		if t.deadCount == 0 {
			return time.Time{}
		}
		return t.lastDeadHeard.Add(t.monitor.Interval())
	}
	if dead.state != Confirmed && !dead.foundUnknown {
		return time.Time{}
	}
	return t.graceStart(dead).At.Add(t.monitor.Interval())
}
