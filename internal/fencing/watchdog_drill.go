package fencing

import (
	"cmp"
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// longestArming leaves the agent time to start, if the drill of the node's devices has just rebooted it.
const longestArming = 3 * time.Minute

// watchdogDrillRefusal says why the watchdog cannot be drilled; "" if it can.
func (m *machine) watchdogDrillRefusal() string {
	if m.node.Settings.Watchdog() == nil {
		return "its policy has no fencing.watchdog"
	}
	if m.watchdog.record.Revoked() || m.watchdog.record.State.Outlived {
		return "its watchdog should have reset it already, so it needs a reboot first"
	}
	return cmp.Or(m.agentFlaw().detail, m.notHardware(m.watchdog.record).detail)
}

// beginWatchdogDrill returns the first stage. Only this drill's result counts from now on.
func (m *machine) beginWatchdogDrill() records.DrillStage {
	m.drill.armingSince = m.now()
	m.record.Drill.BootID = m.node.Object.BootID
	finding := m.store.record.Devices[watchdogID(m.name)]
	m.saveFinding(watchdogID(m.name), records.DeviceFinding{Miswired: finding.Miswired})
	return records.DrillArming
}

// drillArming has the agent arm, and then stop feeding.
func (m *machine) drillArming() (next records.DrillStage, problem string) {
	if problem := m.watchdogDrillSpoiled(); problem != "" {
		return records.DrillFailed, problem
	}
	record := m.watchdog.record
	switch {
	case record.Revoked() && record.State.BootID == m.record.Drill.BootID:
		return records.DrillResetting, ""
	case m.now().Sub(m.drill.armingSince) >= longestArming || m.agentFlaw().flaw == records.UnfitWatchdog:
		return records.DrillFailed, "its agent did not arm: " + cmp.Or(m.agentFlaw().detail, "see its log")
	case !m.node.Object.Unschedulable:
		return records.DrillFailed, "it was uncordoned meanwhile"
	}
	m.resetByWatchdog("a drill")
	return records.DrillArming, ""
}

// drillResetting waits for a new boot ID. An agent that outlives its device's timeout says so, which is how we
// know that the reset came in time.
func (m *machine) drillResetting() (next records.DrillStage, problem string) {
	if problem := m.watchdogDrillSpoiled(); problem != "" {
		return records.DrillFailed, problem
	}
	drill, bootID := m.record.Drill, m.node.Object.BootID
	switch {
	case m.watchdog.reset.overran:
		return records.DrillFailed, "it ran on after its watchdog should have reset it"
	case bootID != drill.BootID && bootID != "" && !m.missed():
		m.saveFinding(watchdogID(m.name), records.DeviceFinding{DrilledAs: m.watchdogDrillLabel(m.watchdog.record)})
		return records.DrillPassed, ""
	case m.now().Sub(drill.Began) >= LongestDrill:
		return records.DrillFailed, fmt.Sprintf("it did not return with a new boot ID within %v", LongestDrill)
	}
	return records.DrillResetting, ""
}

// watchdogDrillSpoiled says why we may have missed that the machine ran on; "" if we cannot have.
func (m *machine) watchdogDrillSpoiled() string {
	switch {
	case m.drill.armingSince.IsZero():
		return "the leader changed meanwhile"
	case m.Monitor.Blind() || m.Monitor.BlindnessEnded().After(m.drill.armingSince):
		return "the manager could not hear heartbeats meanwhile"
	case m.node.Settings.Watchdog() == nil:
		return "its policy lost fencing.watchdog meanwhile"
	}
	return ""
}
