package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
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

// addPowerSummary adds a line that counts the machines, unless the report is about one node.
func (r *Report) addPowerSummary(summary *table.Table) {
	if slices.ContainsFunc(r.Machines, hasPowerToTell) && r.Pods == nil {
		summary.Add("Power:", r.powerSummary())
	}
}

func (r *Report) powerSummary() string {
	counts := map[records.PowerState]int{}
	flawed := 0
	for _, machine := range r.Machines {
		counts[machine.Power]++
		if machine.Flaw != "" {
			flawed++
		}
	}
	unknown := counts[records.PowerUnknown] + counts[records.PowerChanging]
	return fmt.Sprintf("%d on, %d off, %d unknown; %d with a flaw in their devices",
		counts[records.PowerOn], counts[records.PowerOff], unknown, flawed)
}

func (r *Report) machineTable(wide bool) table.Table {
	var t table.Table
	shown := r.machinesToShow(wide)
	if len(shown) > 0 {
		t.Add("MACHINE", "POWER", "DEVICES", "NEXT", "WHEN", "WHY")
	}
	for _, m := range shown {
		why := cmp.Or(m.Why, m.Detail)
		if m.Held != nil {
			why = r.obstacle(records.TroubledNode{Held: m.Held})
		}
		t.Add(m.Node, describePower(m), describeDevices(m), m.Next, r.when(m.NextAt), why)
	}
	return impact.Brief(t, wide)
}

// machinesToShow puts the machines that have a next step first. It leaves out those that are On with nothing to
// tell, unless the report is wide or about one node.
func (r *Report) machinesToShow(wide bool) []records.Machine {
	showAll := wide || r.Pods != nil
	var withNextStep, others []records.Machine
	for _, m := range r.Machines {
		if m.Next != "" {
			withNextStep = append(withNextStep, m)
		} else if hasPowerToTell(m) && (showAll || m.Power != records.PowerOn || m.Flaw != "") {
			others = append(others, m)
		}
	}
	return slices.Concat(withNextStep, others)
}

func describePower(m records.Machine) string {
	if m.Proof == records.ByOperator {
		return "Off (confirmed)"
	}
	if m.Proof == records.ByWatchdog {
		return "Reset"
	}
	return string(m.Power)
}

func describeDevices(m records.Machine) string {
	if m.Devices == 0 {
		return "none"
	}
	return cmp.Or(string(m.Flaw), "identified")
}
