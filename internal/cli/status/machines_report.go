package status

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// This file and machines.go are fencing's part of a report.

// keepMachinesOf drops the machines of all other nodes.
func (r *Report) keepMachinesOf(nodes map[string]*kube.Node) {
	r.Machines = slices.DeleteFunc(r.Machines, func(m records.Machine) bool { return nodes[m.Node] == nil })
}

// addPowerSummary adds a line that counts the machines, unless the report is about one node.
func (r *Report) addPowerSummary(summary *table.Table) {
	if len(r.Machines) > 0 && r.Pods == nil {
		summary.Add("Power:", r.powerSummary())
	}
}
