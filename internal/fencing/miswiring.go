package fencing

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// watchForMiswiring finds a device that says Off while its machine runs: an Off, then a sign of life,
// and then another Off. Between the last two the device gives no proof. The finding lasts until the
// device is identified anew.
func (m *machine) watchForMiswiring() {
	for _, d := range m.devices {
		if m.identifier().mayBeAnothers(d) {
			// A finding would cost the device's true node its fencing, just when that node is off.
			continue
		}
		if d.isOff() {
			m.lookForLife(d)
		}
		finding := m.store.record.Devices[d.ID]
		contradicted := !d.off.lived.IsZero()
		switch {
		case finding.Miswired != "":
			if m.identifier().reportsNodeUUID(d) && !d.onSince.IsZero() && m.heardSince(d.onSince) {
				m.saveFinding(d.ID, records.DeviceFinding{})
			}
		case contradicted && d.off.asked.After(d.off.lived):
			m.markMiswired(d, "said Off while "+d.off.sign)
		case contradicted:
			m.needs.freshAnswer = true
		}
	}
}

// undoMiswiredPowerOff switches on what we have switched off while its node lived on, whatever powerOn says.
// That was some other machine, which may well be healthy.
func (m *machine) undoMiswiredPowerOff() {
	progress := m.record.PowerOff
	isMiswired := func(id string) bool { return m.store.record.Devices[id].Miswired != "" }
	if progress.Stage != records.Proved || !slices.ContainsFunc(progress.WereOn, isMiswired) {
		return
	}
	if m.powerState() == power.Off && m.mayOrderPowerOn() {
		m.orderPowerOn(m.name, progress.Devices, "its devices are miswired, so they have cut some other machine")
	}
}

// lookForLife notes the first sign of life that follows a device's Off.
func (m *machine) lookForLife(d *device) {
	off := &d.off
	if !off.lived.IsZero() {
		return
	}
	if m.kubelet.answers && !m.kubelet.asked.Before(off.since) {
		off.lived = m.now()
		off.sign = "its node's kubelet answered"
		return
	}
	// A watch may deliver an older heartbeat late, so only those after a live read count.
	if off.leaseRead.IsZero() && !m.leaseReadSince(off.since) {
		m.needs.errands.ReadLease = !m.Monitor.Blind()
		return
	}
	if off.leaseRead.IsZero() {
		off.leaseRead = m.now()
	}
	if m.heardSince(kube.Later(off.leaseRead, off.since.Add(m.inTransit()))) {
		off.lived = m.now()
		off.sign = "its node was heard"
	}
}

// inTransit returns how long a heartbeat that left just before a power cut may take to be stored.
func (m *machine) inTransit() time.Duration { return min(time.Second, m.node.MissedAfter()/4) }

// markMiswired also takes back any drill that the device has passed.
func (m *machine) markMiswired(d *device, why string) {
	if m.store.record.Devices[d.ID].Miswired == "" {
		m.report(deviceMiswired, d.Name+" "+why)
	}
	m.saveFinding(d.ID, records.DeviceFinding{Miswired: why})
}
