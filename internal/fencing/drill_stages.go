package fencing

import (
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// drillSwitchingOff cuts the power, and keeps it off until any node that has lost its own has missed two renewals.
func (m *machine) drillSwitchingOff() (next records.DrillStage, problem string) {
	drill, run := m.record.Drill, &m.drill
	offSince := m.allOffSince()
	switch {
	case run.order != drill.Order:
		return records.DrillSwitchingOn, "the leader changed while the power was off"
	case m.Monitor.Blind() || m.Monitor.BlindnessEnded().After(drill.Began):
		return records.DrillSwitchingOn, "the manager could not hear heartbeats meanwhile"
	case !slices.Equal(m.deviceIDs(), drill.Devices):
		return records.DrillSwitchingOn, "its entry in the device file changed meanwhile"
	case run.err != nil && offSince.IsZero():
		return records.DrillSwitchingOn, "it could not be switched off: " + run.err.Error()
	case offSince.IsZero() && m.now().Sub(drill.Began) >= intentLifetime:
		return records.DrillSwitchingOn, "its devices did not all say Off within two minutes"
	case run.sent.IsZero():
		m.sendDrillPowerOff()
		return records.DrillSwitchingOff, ""
	case offSince.IsZero():
		return records.DrillSwitchingOff, ""
	}

	lastHeartbeats := offSince.Add(m.inTransit())
	if m.heardSince(lastHeartbeats) {
		for _, d := range m.devices {
			m.markMiswired(d, "said Off while its node was heard")
		}
		return records.DrillSwitchingOn, "it was still heard while its devices said Off: " +
			"they switch another machine, or a feed is missing"
	}
	longEnough := lastHeartbeats.Add(2 * max(m.renewalInterval(), m.Monitor.Interval()))
	if m.now().Before(longEnough) {
		return records.DrillSwitchingOff, ""
	}
	if !m.leaseReadSince(longEnough) {
		m.needs.errands.ReadLease = true
		return records.DrillSwitchingOff, ""
	}
	if others := m.fellSilentInDrill(lastHeartbeats); len(others) > 0 {
		return records.DrillSwitchingOn, "other nodes fell silent with it: " + table.Some(others, 3)
	}
	return records.DrillSwitchingOn, ""
}

// sendDrillPowerOff sends the one request of a drill, once the record tells any later leader to switch on again.
func (m *machine) sendDrillPowerOff() {
	if m.store.saved.Nodes[m.name].Drill.Order != m.record.Drill.Order {
		return
	}
	m.drill.sent = m.now()
	m.powerOff.request = m.switchPower(m.name, m.wiredDevices(), power.Off, func(err error) {
		m.powerOff.request = nil
		m.drill.err = err
		m.reportSwitch(m.node.Object, power.Off, "a drill", err)
	})
}

// fellSilentInDrill returns the other nodes that were heard until the drill, and not since the power was off.
func (m *machine) fellSilentInDrill(lastHeartbeats time.Time) []string {
	var names []string
	for other := range m.Liveness.NotHeardSince(lastHeartbeats) {
		heard, _ := other.Heard()
		livedBefore := !other.FoundUnknown() && m.drill.sent.Sub(heard) < other.LateAfter()
		silentNow := heard.Before(lastHeartbeats) && m.Liveness.Silence(other) >= other.MissedAfter()
		if other.Name != m.name && livedBefore && silentNow {
			names = append(names, other.Name)
		}
	}
	slices.Sort(names)
	return names
}

// drillSwitchingOn lasts until every device says On again.
func (m *machine) drillSwitchingOn() records.DrillStage {
	drill := m.record.Drill
	if m.switchingOn() {
		return records.DrillSwitchingOn
	}
	canAsk := slices.Equal(m.deviceIDs(), drill.Devices) && m.now().Sub(drill.Began) < LongestDrill
	if canAsk && !m.allDevices((*device).saysOn) {
		if m.powerState() != power.Unknown && m.mayOrderPowerOn() {
			m.orderPowerOn(m.name, drill.Devices, "a drill")
		}
		return records.DrillSwitchingOn
	}
	if drill.Problem != "" {
		return records.DrillFailed
	}
	return records.DrillBooting
}

// drillBooting waits for a new boot ID. A node that returns with its old one only lost its network, or was suspended.
func (m *machine) drillBooting() (next records.DrillStage, problem string) {
	drill, run := m.record.Drill, &m.drill
	heard := !m.missed() && m.heardSince(drill.Began)
	bootID := m.node.Object.BootID
	if heard && bootID != drill.BootID && bootID != "" {
		m.saveDrilledDevices()
		if drill.Watchdog {
			return m.beginWatchdogDrill(), ""
		}
		return records.DrillPassed, ""
	}
	if !heard {
		run.heardAgain = time.Time{}
	} else if run.heardAgain.IsZero() {
		run.heardAgain = m.now()
	}
	if heard && m.now().Sub(run.heardAgain) >= statusIntervals*m.renewalInterval() {
		return records.DrillFailed, "it returned with its old boot ID, so its devices do not cut its power"
	}
	if m.now().Sub(drill.Began) >= LongestDrill {
		return records.DrillFailed, fmt.Sprintf("it did not return with a new boot ID within %v", LongestDrill)
	}
	return records.DrillBooting, ""
}

// enterDrillStage does what belongs to the start of the drill's new stage.
func (m *machine) enterDrillStage() {
	drill := m.record.Drill
	switch drill.Stage {
	case records.DrillSwitchingOn:
		m.cancelPowerOff()
		m.orderPowerOn(m.name, drill.Devices, "a drill")
	case records.DrillPassed:
		m.report(drillPassed, drill.Result())
	case records.DrillFailed:
		m.report(drillFailed, drill.Problem)
	}
}

func (m *machine) saveDrilledDevices() {
	drill := m.record.Drill
	for _, id := range drill.Devices {
		finding := records.DeviceFinding{DrilledAs: DrillLabel(m.name, drill.Devices)}
		if i := slices.Index(m.deviceIDs(), id); i >= 0 {
			finding.DrilledUUID = m.devices[i].uuid.String()
		}
		m.saveFinding(id, finding)
	}
}
