package fencing

import (
	"cmp"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// watchdogIsSwitch reports whether the node's watchdog takes the place of fence devices.
func (m *machine) watchdogIsSwitch() bool {
	_, problem := m.wiring.Of(m.node.Object)
	badEntry := problem != ""
	return m.node.Settings.Watchdog() != nil && len(m.devices) == 0 && !badEntry
}

// watchdogNotReady holds a power-off unless a revocation would end in proof.
func (m *machine) watchdogNotReady() *records.Hold {
	if m.watchdogIsArmed() && m.distrustOf(m.watchdog.record).flaw == "" {
		return nil
	}
	status := m.watchdogStatus()
	why := "its watchdog is not armed: " + cmp.Or(status.Detail, "it has rebooted")
	if status.State == records.WatchdogRevoked {
		why = "its watchdog is resetting it already"
	}
	return &records.Hold{Cause: records.Unconfirmed, Detail: why}
}

// switchOffByWatchdog is the request of a power-off. The machine comes back on by itself.
func (m *machine) switchOffByWatchdog() {
	m.powerOff.sent = true
	m.revoke(watchdog.Revocation{Reason: m.record.PowerOff.Reason}, func() { m.powerOff.accepted = true })
}

// canResetByWatchdog says why the watchdog cannot reset the machine on request; "" if it can.
func (m *machine) canResetByWatchdog() (problem string) {
	if m.node.Settings.Watchdog() == nil {
		return "its policy has no fencing.watchdog"
	}
	return cmp.Or(m.agentFlaw().detail, m.distrustOf(m.watchdog.record).detail)
}

// armWatchdog has the agent arm although no pod needs that, and reports whether it has.
// Call it in each reconcile while a reset is wanted.
func (m *machine) armWatchdog() (armed bool) {
	m.watchdog.armNow = true
	return m.watchdogIsArmed()
}

// resetByWatchdog has the agent arm, and then revokes its record. Call it in each reconcile while a reset is wanted.
func (m *machine) resetByWatchdog(reason string) {
	armed := m.armWatchdog()
	if armed {
		m.revoke(watchdog.Revocation{Reason: reason}, func() {})
	}
}
