package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Machine returns what fencing knows of a node; the zero value if nothing.
func (r *Report) Machine(node string) (machine records.Machine) {
	if i := slices.IndexFunc(r.Machines, func(m records.Machine) bool { return m.Node == node }); i >= 0 {
		machine = r.Machines[i]
	}
	return machine
}

func (r *Report) powerSummary() string {
	counts, flawed := map[records.PowerState]int{}, 0
	for _, m := range r.Machines {
		if counts[m.Power]++; m.Flaw != "" {
			flawed++
		}
	}
	return fmt.Sprintf("%d on, %d off, %d unknown; %d with a flaw in their devices",
		counts[records.PowerOn], counts[records.PowerOff], counts[records.PowerUnknown]+counts[records.PowerChanging], flawed)
}

// machineTable leaves out those that are On with nothing to tell, unless the report is about one.
func (r *Report) machineTable(wide bool) (t table.Table) {
	shown := slices.DeleteFunc(slices.Clone(r.Machines), func(m records.Machine) bool {
		return !wide && r.Pods == nil && m.Power == records.PowerOn && m.Flaw == "" && m.Next == ""
	})
	// Those with a next step first.
	slices.SortStableFunc(shown, func(a, b records.Machine) int { return cmp.Compare(min(len(b.Next), 1), min(len(a.Next), 1)) })
	if len(shown) > 0 {
		t.Add("MACHINE", "POWER", "DEVICES", "NEXT", "WHEN", "WHY")
	}
	for _, m := range shown {
		state, devices, why := string(m.Power), cmp.Or(string(m.Flaw), "identified"), m.Detail
		if m.Proof == records.ByOperator {
			state = "Off (confirmed)"
		}
		if m.Devices == 0 {
			devices = "none"
		}
		if m.Held != nil {
			why = r.obstacle(records.TroubledNode{Held: m.Held})
		}
		t.Add(m.Node, state, devices, m.Next, r.when(m.NextAt), why)
	}
	return impact.Brief(t, wide)
}
