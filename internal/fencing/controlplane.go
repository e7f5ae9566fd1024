package fencing

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const (
	// fewestControlPlaneNodes can lose one of their number and keep a quorum.
	fewestControlPlaneNodes = 3
	// handOverPeriod is how often a leader looks for a standby again, after it has found none.
	handOverPeriod = 30 * time.Second
)

// controlPlaneLabels mark a node whose loss may cost the cluster its quorum.
var controlPlaneLabels = []string{
	"node-role.kubernetes.io/control-plane",
	"node-role.kubernetes.io/master",
	"node-role.kubernetes.io/etcd",
}

func isControlPlane(node *kube.Node) bool {
	return slices.ContainsFunc(controlPlaneLabels, node.Labels.Set().Has)
}

// controlPlaneNodes returns them in the order of their names.
func (c *Controller) controlPlaneNodes() []*liveness.TrackedNode {
	var nodes []*liveness.TrackedNode
	for _, node := range c.nodes {
		if isControlPlane(node.Object) {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *liveness.TrackedNode) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// controlPlane keeps the cluster its quorum.
func (c powerOffCheck) controlPlane() *records.Hold {
	if why := c.neededForQuorum(); why != "" {
		return neverSwitched(why)
	}
	return nil
}

// neededForQuorum says why the control plane cannot do without the node; "" if it can.
func (m *machine) neededForQuorum() string {
	if !isControlPlane(m.node.Object) {
		return ""
	}
	if !m.node.Settings.PowerLimits().ControlPlane {
		return "it is a control-plane node, and its policy lacks fencing.controlPlane"
	}
	// Nothing tells this node when another has changed.
	m.requeueAt(m.now().Add(eagerPeriod))
	all := m.controlPlaneNodes()
	if len(all) < fewestControlPlaneNodes {
		return "it is one of fewer than three control-plane nodes"
	}
	for _, other := range all {
		if other.Name != m.name && !m.isSound(other) {
			return "control-plane node " + other.Name + " is down too, or is about to be"
		}
	}
	return ""
}

// isSound reports whether a node is Ready and heard, and we are not about to take it down.
func (c *Controller) isSound(node *liveness.TrackedNode) bool {
	record := c.store.record.Nodes[node.Name]
	switching := record.PowerOff.Stage != none || record.Drill.Stage.Running()
	goingDown := switching || record.Repair.Stage == records.RepairInStep
	heard := c.Liveness.Silence(node) < node.MissedAfter()
	return node.Object.Ready == v1.ConditionTrue && heard && !goingDown
}

// runsThisProcess reports whether the leader itself would go down with the machine.
func (m *machine) runsThisProcess() bool {
	hostname := m.node.Object.Labels.Set()[v1.LabelHostname]
	return m.Manager.RunsOn(m.name) || m.Manager.RunsOn(hostname)
}

// handOverIfOwnNode leaves the machine that this process runs on to another leader. It is the last safeguard,
// so that the leadership moves only when nothing else is in the way.
func (c powerOffCheck) handOverIfOwnNode() *records.Hold {
	if !c.runsThisProcess() {
		return nil
	}
	c.handOver()
	c.requeueAt(c.now().Add(handOverPeriod))
	return neverSwitched("this manager runs on it, and no standby has taken over")
}

// handOverAttempt is the search for a standby.
type handOverAttempt struct {
	inFlight bool
	sent     time.Time
}

// handOver ends this process's leadership, if a standby runs on another node.
func (c *Controller) handOver() {
	attempt := &c.handingOver
	if attempt.inFlight || c.now().Sub(attempt.sent) < handOverPeriod {
		return
	}
	attempt.inFlight = true
	attempt.sent = c.now()
	c.start(&engine.Job{
		Name: JobHandOver,
		Do:   c.backend.HandOver,
		Done: func(error) { attempt.inFlight = false },
	})
}
