package fencing

import (
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// A plug may have been recabled since its drill. Our power-off then cuts another machine, while the hung one runs on.
// Only the other node's silence shows that, so proof waits until every node has been heard since the Off.

// watchForVictims finds drilled devices miswired if another node fell silent when we switched them off.
// undoMiswiredPowerOff then switches them on again.
func (m *machine) watchForVictims() {
	var victims []string
	unheard := m.possibleVictims()
	for _, other := range unheard {
		m.requeueAt(m.now().Add(time.Second))
		if m.Liveness.Late(other) && m.Monitor.TrustsSilence() {
			victims = append(victims, other.Name)
		}
	}
	if len(victims) == 0 {
		return
	}
	for _, d := range m.switchedByDrillAlone() {
		m.markMiswired(d, "was switched off, and other nodes fell silent: "+table.Some(victims, 3))
	}
	for _, other := range unheard {
		m.spareWhileItBoots(other.Name)
	}
}

// possibleVictims returns the other nodes that were heard until our power-off through a drilled device, and not since.
func (m *machine) possibleVictims() []*liveness.TrackedNode {
	began, _ := m.ourPowerOff()
	offSince := m.allOffSince()
	inTime := !offSince.IsZero() && offSince.Before(began.Add(intentLifetime))
	if !inTime || m.hasOurTaint() || len(m.switchedByDrillAlone()) == 0 {
		return nil
	}
	lastHeartbeats := offSince.Add(m.inTransit())
	var nodes []*liveness.TrackedNode
	for other := range m.Liveness.NotHeardSince(lastHeartbeats) {
		heard, _ := other.Heard()
		livedBefore := other.Lease != nil && !other.FoundUnknown() && began.Sub(heard) < other.LateAfter()
		if other.Name != m.name && livedBefore && heard.Before(lastHeartbeats) && !m.isBeingSwitched(other.Name) {
			nodes = append(nodes, other)
		}
	}
	slices.SortFunc(nodes, func(a, b *liveness.TrackedNode) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// ourPowerOff returns when we began to switch the machine off, for a repair or not, and the devices that were On then.
func (m *machine) ourPowerOff() (began time.Time, wereOn []string) {
	if repair := m.record.Repair; rebootMayHaveItOff(repair) && !repair.Attempt.Drained {
		return m.record.SwitchedOff, repair.Attempt.Reboot.WereOn
	}
	return m.record.PowerOff.Began, m.record.PowerOff.WereOn
}

// switchedByDrillAlone returns the devices that we have switched off, and for which only a drill vouches.
func (m *machine) switchedByDrillAlone() []*device {
	_, wereOn := m.ourPowerOff()
	var drilled []*device
	for _, d := range m.devices {
		if slices.Contains(wereOn, d.ID) && m.identifier().identify(d).byDrill {
			drilled = append(drilled, d)
		}
	}
	return drilled
}

// isBeingSwitched reports whether a node's silence is explained by a power-off, a drill or a reboot of its own.
func (c *Controller) isBeingSwitched(name string) bool {
	record := c.store.record.Nodes[name]
	stage := record.PowerOff.Stage
	inDrill := record.Drill.Stage == records.DrillSwitchingOff
	return stage == records.Intended || stage == records.Proved || inDrill || rebootMayHaveItOff(record.Repair)
}

// spareWhileItBoots keeps a victim from being taken for hung. Its own plug is likely to be wrong too.
func (c *Controller) spareWhileItBoots(name string) {
	victim := c.machines[name]
	if victim == nil {
		return
	}
	record := c.store.nodeRecord(victim.node.Object)
	record.SeenOff = c.now()
	c.saveNodeRecord(name, record)
}
