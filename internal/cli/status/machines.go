package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// This file is fencing's part of a report.

// Machine returns what fencing knows of a node, or the zero value if it knows nothing.
func (r *Report) Machine(node string) records.Machine {
	for _, machine := range r.Machines {
		if machine.Node == node {
			return machine
		}
	}
	return records.Machine{}
}

// keepMachinesOf drops the machines of all other nodes.
func (r *Report) keepMachinesOf(nodes map[string]*kube.Node) {
	r.Machines = slices.DeleteFunc(r.Machines, func(m records.Machine) bool { return nodes[m.Node] == nil })
}

// usesDevices is false for a machine whose watchdog takes the place of fence devices.
func usesDevices(m records.Machine) bool {
	return m.Watchdog.State == "" || m.Devices > 0 || m.Flaw != ""
}

// describePower says what is known of a machine's power, and how. It returns "" if nothing is.
func describePower(m records.Machine) string {
	switch {
	case m.Proof == records.ByOperator:
		return "off, as an operator has confirmed"
	case m.Proof == records.ByWatchdog:
		return "reset by its watchdog"
	case m.Flaw.Disqualifies() || m.Power == records.PowerUnknown && m.Flaw != "":
		return "unknown: " + m.Detail
	case m.Devices == 0:
		return ""
	case m.Power == records.PowerUnknown:
		return "unknown: its fence device has not answered yet"
	case m.Flaw != "":
		return fmt.Sprintf("one fence device says %s, but %s", m.Power, m.Detail)
	case m.Power == records.PowerChanging:
		return "being switched on or off, says its fence device"
	}
	return strings.ToLower(string(m.Power)) + ", says its fence device"
}

// addPowerSummary adds a line that counts the machines. The word of a device that may be another machine's is no answer.
func (r *Report) addPowerSummary(summary *table.Table) {
	var on, off, unknown int
	for _, m := range r.Machines {
		trusted := !m.Flaw.Disqualifies()
		switch {
		case !usesDevices(m):
		case m.Proof == records.ByOperator || trusted && m.Power == records.PowerOff:
			off++
		case trusted && m.Power == records.PowerOn:
			on++
		default:
			unknown++
		}
	}
	if on+off+unknown > 0 {
		summary.Add("Power:", fmt.Sprintf("%d on, %d off, %d unknown", on, off, unknown))
	}
}

var watchdogStates = map[records.WatchdogState]string{
	records.WatchdogArmed:    "armed",
	records.WatchdogNotArmed: "not armed",
	records.WatchdogRevoked:  "resetting its machine",
}

// describeWatchdog returns "" for a machine whose policy asks for no watchdog.
func describeWatchdog(w records.Watchdog, withWitnesses bool) string {
	text := watchdogStates[w.State]
	if w.Detail != "" {
		text += ": " + w.Detail
	}
	if withWitnesses && w.State == records.WatchdogArmed {
		text += "; its witnesses are " + strings.Join(w.Witnesses, ", ")
	}
	return text
}

// withWatchdogs returns the machines whose policy asks for a watchdog.
func (r *Report) withWatchdogs() []records.Machine {
	return slices.DeleteFunc(slices.Clone(r.Machines), func(m records.Machine) bool { return m.Watchdog.State == "" })
}

// addWatchdogSummary adds a line that says who is armed.
func (r *Report) addWatchdogSummary(summary *table.Table) {
	names := map[records.WatchdogState][]string{}
	for _, m := range r.withWatchdogs() {
		names[m.Watchdog.State] = append(names[m.Watchdog.State], m.Node)
	}
	if len(names) == 0 {
		return
	}
	armed := names[records.WatchdogArmed]
	text := fmt.Sprintf("%d armed", len(armed))
	if len(armed) > 0 {
		text += " (" + table.Some(armed, namesInLine) + ")"
	}
	text += fmt.Sprintf(", %d not armed", len(names[records.WatchdogNotArmed]))
	if resetting := len(names[records.WatchdogRevoked]); resetting > 0 {
		text += fmt.Sprintf(", %d resetting", resetting)
	}
	summary.Add("Watchdogs:", text)
}
