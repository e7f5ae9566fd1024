package fencing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

func (n *Node) describe() records.Machine {
	v := &n.verdict
	m := records.Machine{Node: n.Name, Power: v.Power, Flaw: v.Flaw, Detail: fmt.Sprintf("%.*s", records.LongestReason, v.Detail), Stage: v.Cut.Stage}
	m.Devices, m.Released = len(v.Devices), slices.ContainsFunc(n.Object.Taints, taints.IsOutOfService)
	switch {
	case v.ByWord:
		m.Proof = records.ByWord
	case v.WasOff:
		m.Proof = records.ByDevices
	}
	return m
}

// Describe returns every machine that fencing concerns, in the order of their names.
func (t *Tracker) Describe() (machines []records.Machine) {
	for _, n := range t.nodes {
		machines = append(machines, n.describe())
	}
	slices.SortFunc(machines, func(a, b records.Machine) int { return strings.Compare(a.Node, b.Node) })
	return machines
}

// Census counts the machines by their power, and names those with a flaw.
func (t *Tracker) Census() (counts map[power.State]int, flaws map[string]records.Flaw) {
	counts, flaws = map[power.State]int{}, map[string]records.Flaw{}
	for _, n := range t.nodes {
		if counts[n.verdict.Power]++; n.verdict.Flaw != "" {
			flaws[n.Name] = n.verdict.Flaw
		}
	}
	return counts, flaws
}

// Changed reports whether Describe may answer otherwise than when this was last called.
func (t *Tracker) Changed() (changed bool) {
	changed, t.changed = t.changed, false
	return changed
}
