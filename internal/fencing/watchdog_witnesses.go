package fencing

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// countWitnessesThatAreOff lets proof of a witness stand in for its word.
func (m *machine) countWitnessesThatAreOff() {
	if m.watchdog.record.State.Phase != watchdog.Armed {
		return
	}
	for _, name := range m.watchdog.record.State.Witnesses {
		if witness := m.machines[name]; witness != nil && witness.status.Proof != "" {
			m.watchdogs.ledger.WitnessIsOff(m.name, name, witness.lastKnownOff(), m.now())
		}
	}
}

// lastKnownOff returns a time at or after which a machine that has proof was off.
func (m *machine) lastKnownOff() time.Time {
	record, _ := m.watchdogRecord(m.name)
	switch {
	case m.status.Proof == records.ByOperator && record.State.BootID == m.node.Object.BootID:
		// That boot has ended, and the agent of the next says no yes before it has put its own in this record.
		return m.now()
	case m.status.Proof == records.ByOperator:
		return m.confirmation.seen
	case m.status.Proof == records.ByDevices && len(m.devices) > 0:
		return slices.MinFunc(m.devices, func(a, b *device) int { return a.off.asked.Compare(b.off.asked) }).off.asked
	}
	// The agent of its next boot says no yes before it has cleared this record.
	if record.Revoked() && record.State.Epoch == m.watchdog.reset.epoch {
		return m.now()
	}
	return time.Time{}
}
