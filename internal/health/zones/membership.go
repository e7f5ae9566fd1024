package zones

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// Membership is one node's part in its zone. The zero value belongs to no zone until Recount is called.
type Membership struct {
	Zone  *Zone
	group *rateGroup

	// node, excluded and paused are what the counts include for this node, and so what must be taken out of them.
	node     *kube.Node
	excluded bool
	paused   bool

	// admittedAt is when the node last got through the BacklogQueue.
	admittedAt time.Time
}

// rateGroup is those of a zone's nodes that share a rate: the nodes of one policy with a rate, or all the others.
type rateGroup struct {
	// name is the policy's, or empty for the others.
	name   string
	nodes  int
	queues [QueueKindCount]*Queue
	// pace is what last applied to the head of the TaintQueue.
	pace Pace
	// taintInFlight is when the NoExecute taint that awaits its answer was sent. It is zero if none does.
	taintInFlight time.Time
	// taintUncertainUntil is until when a taint whose write failed might still show up.
	taintUncertainUntil time.Time
	// lastAdmission is when any node last got through the BacklogQueue.
	lastAdmission time.Time
}

func groupName(n *cache.NodeInfo) string {
	if n.Settings.EvictionRate == nil {
		return ""
	}
	return n.Settings.Policy
}

// Recount counts a node as it now is, in the place of what it was. It takes out a node that is gone.
func (zs *Zones) Recount(m *Membership, n *cache.NodeInfo) {
	old := m.node
	if old != nil {
		zs.leave(m, n)
	}
	m.node = n.Object
	if n.Object == nil {
		return
	}
	m.Zone = zs.zoneFor(n.Object.Zone)
	m.group = m.Zone.groupFor(groupName(n))
	m.excluded = n.Excluded()
	m.paused = n.Pause != nil
	zs.count(m, +1)
	zs.noteExistingTaints(m, old, n)
}

// leave takes a node's old version out of the counts. The node keeps its place in the queues if it stays in its group.
func (zs *Zones) leave(m *Membership, n *cache.NodeInfo) {
	staysInGroup := n.Object != nil && n.Object.Zone == m.node.Zone && groupName(n) == m.group.name
	if !staysInGroup {
		zs.SetQueues(m, [QueueKindCount]bool{})
	}
	zs.count(m, -1)
	if m.group.nodes == 0 {
		m.Zone.needsCleanup = true
		m.Zone.emptiedAt = zs.monitor.Now()
	}
}

func (zs *Zones) zoneFor(key string) *Zone {
	zone := zs.byKey[key]
	if zone == nil {
		zone = &Zone{key: key, state: records.ZoneNormal, groups: map[string]*rateGroup{}, drains: newQueue()}
		zs.byKey[key] = zone
	}
	return zone
}

func (z *Zone) groupFor(name string) *rateGroup {
	group := z.groups[name]
	if group == nil {
		group = &rateGroup{
			name:   name,
			queues: [QueueKindCount]*Queue{TaintQueue: newQueue(), BacklogQueue: newQueue(), DrainQueue: z.drains},
		}
		z.groups[name] = group
	}
	return group
}

// count adds a node to every count that it belongs in, or with a delta of -1 takes it out.
func (zs *Zones) count(m *Membership, delta int) {
	m.group.nodes += delta
	m.Zone.nodes += delta
	if slices.ContainsFunc(m.node.Taints, taints.IsDegraded) {
		m.Zone.degradedTaints += delta
	}
	if m.paused {
		zs.pausedNodes += delta
		m.Zone.pausedNodes += delta
		return
	}
	zs.unpaused.add(m.node, delta)
	if !m.excluded {
		zs.included.add(m.node, delta)
		m.Zone.included.add(m.node, delta)
	}
}

// noteExistingTaints spaces our next taint from a node's lifecycle taint, whoever added that.
// This is what carries the rate from one leader to the next.
func (zs *Zones) noteExistingTaints(m *Membership, old *kube.Node, n *cache.NodeInfo) {
	for _, clock := range n.Clocks {
		if !taints.IsLifecycle(clock.Taint) {
			continue
		}
		if old == nil {
			m.Queue(TaintQueue).recordWrite(clock.Since)
			continue
		}
		justTainted := !slices.ContainsFunc(old.Taints, taints.IsLifecycle)
		if justTainted && n.Object.Ready != v1.ConditionTrue {
			m.Queue(TaintQueue).recordWrite(zs.monitor.Now())
		}
	}
}
