package fencing

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/manager"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

const (
	// assignPeriod is how often we look at what each agent should do.
	assignPeriod = time.Second
	// mostAssigning bounds the assignments in flight, so that a revocation never waits behind many.
	mostAssigning = 4
)

// assigner tells each agent its witnesses, and whether to arm.
type assigner struct {
	lookedAt time.Time
	// settled has the members as of the latest look, if that found nothing to write.
	settled []manager.Member
	// queue has the records that lack their orders.
	queue    []assignment
	inFlight int
}

type assignment struct {
	node   string
	orders watchdog.Orders
}

// advanceWatchdogs does the watchdogs' work that belongs to no single node. With no policy that asks for a
// watchdog, and nothing left to withdraw, it makes no request.
func (c *Controller) advanceWatchdogs() {
	a := &c.assigner
	if c.now().Sub(a.lookedAt) >= assignPeriod {
		a.lookedAt = c.now()
		a.queue = nil
		asked := c.anyPolicyAsksForWatchdog()
		c.followWatchdogRecords(asked || c.store.record.WatchdogsAssigned)
		if c.mayAssign() {
			c.planAssignments(asked)
		}
	}
	for len(a.queue) > 0 && a.inFlight < mostAssigning && !c.watchdogs.writing.waiting(c.now()) {
		c.sendAssignment(a.queue[0])
		a.queue = a.queue[1:]
	}
}

func (c *Controller) anyPolicyAsksForWatchdog() bool {
	for _, m := range c.machines {
		if m.node.Settings.Watchdog() != nil {
			return true
		}
	}
	return false
}

// mayAssign leaves all agents as they are while we are blind, or cannot read the policies.
func (c *Controller) mayAssign() bool {
	held := c.clusterHolds.Against(hold.Releasing)
	inDoubt := c.Monitor.Blind() || held != nil && held.Cause != records.Paused
	return c.leading && c.store.loaded && c.watchdogs.ledger != nil && !inDoubt
}

func (c *Controller) planAssignments(asked bool) {
	// A later leader must know to withdraw the assignments, even if it finds no policy.
	if asked && !c.store.saved.WatchdogsAssigned {
		c.setWatchdogsAssigned(true)
		return
	}
	a := &c.assigner
	members := c.members()
	if !slices.EqualFunc(members, a.settled, sameMember) {
		for i, orders := range manager.Assign(members) {
			if record := members[i].Record; manager.Differ(record, orders) {
				a.queue = append(a.queue, assignment{node: record.Node, orders: orders})
			}
		}
	}
	a.settled = nil
	if len(a.queue) == 0 && a.inFlight == 0 {
		a.settled = members
		c.setWatchdogsAssigned(asked)
	}
}

func (c *Controller) setWatchdogsAssigned(assigned bool) {
	if c.store.record.WatchdogsAssigned != assigned {
		c.store.record.WatchdogsAssigned = assigned
		c.store.changed = true
	}
}

func sameMember(a, b manager.Member) bool {
	return a.Record.Version == b.Record.Version && a.Zone == b.Zone && a.Heard == b.Heard && a.Wish.Equal(b.Wish)
}

// members returns every agent. One whose node follows no policy with a watchdog can still be a witness.
func (c *Controller) members() []manager.Member {
	names := c.watchdogs.ledger.Nodes()
	members := make([]manager.Member, len(names))
	for i, name := range names {
		member := &members[i]
		member.Record, _ = c.watchdogRecord(name)
		node := c.nodes[name]
		if node == nil {
			continue
		}
		member.Zone = node.Object.Zone
		member.Heard = node.State() < liveness.Late && !node.FoundUnknown()
		member.Wish.NodeUID = string(node.Object.UID)
		// Witnesses would report for good on a record that an earlier boot has left armed.
		state := member.Record.State
		leftOver := state.Phase == watchdog.Armed && state.BootID != node.Object.BootID
		if m := c.machines[name]; m != nil && m.node.Settings.Watchdog() != nil && !leftOver {
			member.Wish.ResetAfter = m.node.Settings.Watchdog().ResetAfter
			member.Wish.Arm = m.whenToArm(member.Record)
		}
	}
	return members
}

func (m *machine) whenToArm(record watchdog.Record) watchdog.Arm {
	switch {
	case record.State.BootID != m.node.Object.BootID:
		return ""
	case m.watchdog.armNow:
		return watchdog.ArmNow
	case m.distrustOf(record).flaw != "" || m.reasonToDisarm() != "":
		return ""
	}
	return watchdog.ArmWhenNeeded
}

// reasonToDisarm says why the node is expected to go down, or would not be released; "" if it is not and would.
func (m *machine) reasonToDisarm() string {
	if held := m.clusterHolds.Against(hold.Releasing); m.node.Pause != nil || held != nil && held.Cause == records.Paused {
		return "it is paused"
	}
	return m.maintenanceSign()
}

func (c *Controller) sendAssignment(next assignment) {
	// The record may have been written since the look, and may even be revoked by now.
	record, exists := c.watchdogRecord(next.node)
	next.orders.Revocation = watchdog.Revocation{}
	if record.Revoked() {
		next.orders.Revocation = record.Revocation
	}
	if !exists || !manager.Differ(record, next.orders) {
		return
	}
	a := &c.assigner
	started := c.writeWatchdogOrders(JobAssignWatchdog, record, next.orders, func(error) { a.inFlight-- })
	if started {
		a.inFlight++
	}
}
