package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// outageGap is the longest time between two nodes that fall silent in one outage.
const outageGap = 2 * time.Minute

// nodeCase is all that a report has on one node: the core's part, and fencing's. Either may be empty.
type nodeCase struct {
	records.TroubledNode
	machine records.Machine
	// outage is the same number for nodes that fell silent together. It is 0 for a node that is heard.
	outage int
}

func (c nodeCase) has(sign records.Sign) bool { return slices.Contains(c.Signs, sign) }

// cases returns the report's nodes, with those of the latest outage first. Then come the nodes of which only fencing
// has something to tell.
func (r *Report) cases() []nodeCase {
	machines := r.MachinesByNode()
	var cases []nodeCase
	for _, n := range r.Nodes {
		cases = append(cases, nodeCase{TroubledNode: n, machine: machines[n.Name]})
		delete(machines, n.Name)
	}
	for _, m := range r.Machines {
		_, left := machines[m.Node]
		if left && (m.Next != "" || m.Flaw != "" || m.Watchdog.Flaw != "") {
			cases = append(cases, nodeCase{TroubledNode: records.TroubledNode{Name: m.Node}, machine: m})
		}
	}
	numberOutages(cases)
	slices.SortFunc(cases, func(a, b nodeCase) int {
		return cmp.Or(cmp.Compare(b.outage, a.outage), cmp.Compare(a.Name, b.Name))
	})
	return cases
}

// numberOutages counts from the oldest outage.
func numberOutages(cases []nodeCase) {
	slices.SortFunc(cases, func(a, b nodeCase) int { return a.SilentSince.Compare(b.SilentSince) })
	var outage int
	var previous time.Time
	for i := range cases {
		if cases[i].SilentSince.Sub(previous) > outageGap {
			outage++
		}
		cases[i].outage = outage
		previous = cases[i].SilentSince
	}
}

func namesOf(cases []nodeCase) []string {
	var names []string
	for _, c := range cases {
		names = append(names, c.Name)
	}
	return names
}
