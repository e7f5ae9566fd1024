package status

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxHoldLines is how many holds are listed, unless the report is wide.
const maxHoldLines = 5

// Tables returns the report for people. It begins with the diagnosis and with what to do next. Then comes a paragraph
// for each group of nodes in one state or, if wide is set, tables with every node and setting.
func (r *Report) Tables(wide bool) []table.Table {
	tables := r.diagnose(wide)
	tables = append(tables, r.warningLines(wide), r.holdLines(wide))
	if wide {
		tables = append(tables, r.wideTables()...)
	} else {
		tables = append(tables, r.paragraphs()...)
	}
	tables = append(tables, r.podTable(wide))
	if r.Impact != nil {
		tables = append(tables, r.Impact.Tables(wide)...)
	}
	return append(tables, r.summary(wide))
}

// warningLines gives warnings that differ only in their nodes one line, unless wide is set.
func (r *Report) warningLines(wide bool) table.Table {
	var names []string
	for _, machine := range r.Machines {
		names = append(names, machine.Node)
	}
	gist := func(warning string) string {
		if wide {
			return warning
		}
		return table.Gist(warning, names...)
	}
	var t table.Table
	for _, alike := range groupBy(r.Warnings, gist) {
		text := alike[0]
		if len(alike) > 1 {
			text += fmt.Sprintf(" (and %d more like it)", len(alike)-1)
		}
		t.Add("Warning:", text)
	}
	return t
}

// holdLines lists the pauses, and the holds on the whole cluster.
func (r *Report) holdLines(wide bool) table.Table {
	holds := slices.Clone(r.Holds)
	for _, pause := range r.ScopedPauses {
		holds = append(holds, *pause.Hold())
	}
	var t table.Table
	for _, hold := range holds {
		t.Add("On hold:", r.describeHold(&hold))
	}
	if wide {
		return t
	}
	return t.Limit(maxHoldLines-1, "-o wide has all")
}

func (r *Report) describeHold(hold *records.Hold) string {
	if hold == nil {
		return ""
	}
	text := hold.Detail
	if hold.By != "" {
		text += ", by " + hold.By
	}
	if hold.Until.After(r.Now) {
		text += " (ends " + r.when(hold.Until) + ")"
	}
	return text
}

// summary says who leads, and what is in order.
func (r *Report) summary(wide bool) table.Table {
	var t table.Table
	if r.recorded {
		t.Add("Leader:", fmt.Sprintf("%s (version %s)", r.Leader, r.Version))
	}
	if summary := r.builtInSummary(); summary != "" {
		t.Add("Built-in:", summary)
	}
	if r.Pods == nil {
		r.addPowerSummary(&t)
		r.addWatchdogSummary(&t)
	}
	if r.recorded && wide {
		r.addSettingsSummary(&t)
	}
	return t
}

// symptoms says what is wrong with a node, and how long the node has been silent.
func (r *Report) symptoms(n records.TroubledNode) string {
	if n.SilentSince.IsZero() {
		return n.Saw
	}
	silence := duration.HumanDuration(max(r.Now.Sub(n.SilentSince), 0))
	if n.NeverHeard {
		silence = "at least " + silence
	}
	return n.Saw + "; not heard for " + silence
}

// describeNext is describeStep for a node. An eviction gets no time if a hold will still be there by then.
func (r *Report) describeNext(n records.TroubledNode) string {
	if n.Step == string(plan.Evict) && outlasts(n.Held, n.NextAt) {
		return n.Next + ", once the hold is over"
	}
	return r.describeStep(n.Next, n.NextAt)
}

func outlasts(held *records.Hold, at time.Time) bool {
	return held != nil && (held.Until.IsZero() || !held.Until.Before(at))
}

// describeStep says what the manager will do, and when. A step that is overdue has no time: it waits for something.
func (r *Report) describeStep(step string, at time.Time) string {
	if step == "" || !at.After(r.Now) {
		return step
	}
	return step + " (" + r.when(at) + ")"
}

func (r *Report) podTable(wide bool) table.Table {
	if r.Pods == nil {
		return nil // The report is not about one node.
	}
	if len(r.Pods) == 0 {
		return table.Table{{"The node has no pods."}}
	}
	t := table.Table{{"POD", "STATE", "EVICTION", "WHY"}}
	for _, p := range r.Pods {
		t.Add(p.Namespace+"/"+p.Name, p.state(), r.describeEviction(p, wide), p.Why)
	}
	return t
}

func (r *Report) describeEviction(p Pod, wide bool) string {
	switch {
	case p.Held != nil:
		return "on hold"
	case p.Deadline.IsZero():
		return ""
	case !r.Leading && !r.BuiltIn.TaintEviction.On():
		return "needs a leader"
	case !p.Deadline.After(r.Now):
		return "due"
	case wide:
		return fmt.Sprintf("%s (%s)", p.Deadline.UTC().Format(time.RFC3339), r.when(p.Deadline))
	}
	return r.when(p.Deadline)
}

func (p Pod) state() string {
	if p.Terminating {
		return "Terminating"
	}
	if p.InService {
		return "Ready"
	}
	return "NotReady"
}

// when describes a time as seen from the report's, such as "in 5m". It returns "" for the zero time.
func (r *Report) when(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	ahead := at.Sub(r.Now).Round(time.Second)
	switch {
	case ahead > 0:
		return "in " + duration.HumanDuration(ahead)
	case ahead < 0:
		return duration.HumanDuration(-ahead) + " ago"
	default:
		return "now"
	}
}

// groupBy returns the items that have one key together. Groups and items keep their order.
func groupBy[Item any, Key comparable](items []Item, keyOf func(Item) Key) [][]Item {
	var groups [][]Item
	places := map[Key]int{}
	for _, item := range items {
		key := keyOf(item)
		place, known := places[key]
		if !known {
			place = len(groups)
			places[key] = place
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}
