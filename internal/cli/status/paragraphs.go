package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const (
	// maxParagraphs is how many groups of nodes are described, unless the report is wide.
	maxParagraphs = 10
	// namesInLine is how many nodes of a group are named.
	namesInLine = 3
)

// fact is one line of a paragraph.
type fact struct{ label, text string }

// paragraphs describes each group of nodes that are in the same state.
func (r *Report) paragraphs() []table.Table {
	cases := r.cases()
	groups := groupBy(cases, r.stateOf)
	var paragraphs []table.Table
	for _, group := range groups[:min(len(groups), maxParagraphs)] {
		paragraphs = append(paragraphs, r.paragraph(group))
	}
	if len(paragraphs) < len(cases) {
		paragraphs = append(paragraphs, table.Table{{"That sums up " + table.Count(len(cases)+r.OmittedNodes, "node") +
			". Name one to see its pods; -o wide has each."}})
	}
	return paragraphs
}

// stateOf is the same for two nodes whose paragraphs differ only in names, addresses and times.
func (r *Report) stateOf(c nodeCase) string {
	state := fmt.Sprint(c.outage, c.Signs, c.Step)
	if c.Step == string(plan.Evict) || c.Step == string(plan.BuiltInEvicts) {
		c.Next = "evict" // Its words depend on the number of pods.
	}
	c.Saw = strings.ReplaceAll(c.Saw, " pod ", " pods ")
	for _, f := range r.factsOf(c) {
		state += "\n" + f.label + table.Gist(f.text, c.Name)
	}
	// The gist leaves out names and numbers, and these say whose decision a hold is.
	for _, held := range []*records.Hold{c.Held, c.machine.Held} {
		if held != nil && held.Cause == records.Paused {
			state += held.Detail + held.By
		}
	}
	return state
}

// paragraph names a group, and gives the facts of its first node. A fact that is not that of all is an example.
func (r *Report) paragraph(group []nodeCase) table.Table {
	facts := r.factsOf(group[0])
	varies := make([]bool, len(facts))
	for _, other := range group[1:] {
		othersFacts := r.factsOf(other)
		for i, f := range facts {
			varies[i] = varies[i] || !slices.Contains(othersFacts, f)
		}
	}
	t := table.Table{{table.Some(namesOf(group), namesInLine)}}
	for i, f := range facts {
		if varies[i] {
			f.text = table.Example(f.text)
		}
		t.Add(fmt.Sprintf("  %-9s", f.label), f.text)
	}
	return t
}

func (r *Report) factsOf(c nodeCase) []fact {
	m := c.machine
	oneNode := r.Pods != nil
	facts := []fact{
		{"State:", r.symptoms(c.TroubledNode)},
		{"Power:", describePower(m)},
		{"Watchdog:", describeWatchdog(m.Watchdog, oneNode)},
		{"Next:", byManager(r.describeNext(c.TroubledNode))},
	}
	if m.Next != c.Next {
		facts = append(facts, fact{"Next:", byManager(r.describeStep(m.Next, m.NextAt))})
	}
	facts = append(facts, fact{"On hold:", r.describeHold(c.Held)})
	if held := r.describeHold(m.Held); held != "" && held != r.describeHold(c.Held) {
		facts = append(facts, fact{"On hold:", heldOfMachine(m) + ": " + held})
	}
	facts = append(facts, fact{"So far:", m.Why}, fact{"Failing:", c.Failure})
	if oneNode {
		facts = append(facts, fact{"Policy:", r.describePolicy(c.Policy)})
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.text == "" })
}

// heldOfMachine names the work of fencing that a hold keeps waiting.
func heldOfMachine(m records.Machine) string {
	switch {
	case m.Proof != "":
		return "its failover"
	case strings.HasPrefix(m.Step, "repair"):
		return "its repair"
	}
	return "its power-off"
}

// byManager keeps a step from being read as an order to the reader.
func byManager(step string) string {
	if step == "" {
		return ""
	}
	return "the manager will " + step
}

// describePolicy lists the settings that the node's policy has. All others come from flags and defaults.
func (r *Report) describePolicy(name string) string {
	if name == "" {
		return ""
	}
	var own []string
	for _, s := range r.NodeSettings {
		if s.Origin == "policy "+name {
			own = append(own, s.Name+" "+s.Value)
		}
	}
	return name + ", which sets " + cmp.Or(strings.Join(own, "; "), "nothing")
}
