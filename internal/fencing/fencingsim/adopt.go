package fencingsim

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// This file takes over what a real leader has stored. Call its methods after Wire, and before any replica starts.

// AdoptNode takes over the record of a real node: its taint, confirmation, power-off, drill and repair.
func (r *Rack) AdoptNode(m *sim.Machine, record records.FencedNode) {
	ours := power.IDs(r.supplyOf(m).devices)
	if record.PowerOff.Stage != "" {
		record.PowerOff.Devices = ours
		record.PowerOff.WereOn = ours
	}
	if len(record.Drill.Devices) > 0 {
		record.Drill.Devices = ours
	}
	if reboot := &record.Repair.Attempt.Reboot; reboot.Phase != "" {
		reboot.Devices = ours
		reboot.WereOn = ours
	}
	if confirmation := &record.Confirmation; confirmation.ID != "" {
		// A confirmation stands until the next heartbeat, and the model has heartbeats of its own.
		confirmation.NodeUID = m.Node().UID
		confirmation.LeaseRenewTime = m.Lease().Renewed
		confirmation.LastHeartbeatTime = m.Node().Heartbeat
		r.orders.Confirmations = with(r.orders.Confirmations, m.Name, *confirmation)
	}
	record.UID = m.Node().UID
	r.earlierRecord().Nodes[m.Name] = record
}

// AdoptPowerOn takes over a real leader's duty to switch a machine on.
func (r *Rack) AdoptPowerOn(m *sim.Machine, pending records.PendingPowerOn) {
	pending.Devices = power.IDs(r.supplyOf(m).devices)
	r.earlierRecord().PowerOns[m.Name] = pending
}
