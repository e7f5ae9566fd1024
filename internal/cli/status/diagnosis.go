package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxFindings is how many sentences on nodes the diagnosis has, unless the report is wide.
const maxFindings = 6

// finding is the nodes that have one trouble and, if they are silent, fell silent together.
type finding struct {
	trouble
	cases []nodeCase
}

// diagnose returns what a report begins with: what is wrong, and what to do about it.
func (r *Report) diagnose(wide bool) []table.Table {
	var t table.Table
	if r.Message != "" {
		t.Add(r.Message)
	}
	findings := r.findings()
	for i, f := range findings {
		if i == maxFindings && !wide {
			t.Add(fmt.Sprintf("... and %d more findings; -o wide has all", len(findings)-i))
			break
		}
		t.Add(r.describeFinding(f))
	}
	if len(findings) == 0 && (r.recordIsComplete() || r.judgedHere) {
		t.Add(r.allIsWell())
	}
	for _, consequence := range r.consequences(findings) {
		t.Add(consequence)
	}
	return append([]table.Table{t}, r.advise(findings, wide)...)
}

func (r *Report) findings() []finding {
	type key struct {
		trouble
		outage int
	}
	var findings []finding
	for _, cases := range groupBy(r.cases(), func(c nodeCase) key { return key{r.troubleOf(c), c.outage} }) {
		if t := r.troubleOf(cases[0]); t != (trouble{}) {
			findings = append(findings, finding{trouble: t, cases: cases})
		}
	}
	return findings
}

func (r *Report) allIsWell() string {
	switch {
	case r.judgedHere && len(r.Nodes) == 0:
		return "No node is silent or unhealthy."
	case r.judgedHere:
		return "No node that you asked about is silent or unhealthy."
	case r.Pods != nil:
		return r.Nodes[0].Name + " is not in trouble."
	case len(r.Nodes) > 0:
		return "None of these nodes is in trouble."
	}
	return "No node is in trouble."
}

// describeFinding returns a sentence such as "8 nodes silent since 05:41 UTC, all with rack=7; ...".
func (r *Report) describeFinding(f finding) string {
	names := namesOf(f.cases)
	text := table.Count(len(names), "node") + " " + f.state + r.since(f.cases)
	if label, _ := r.commonLabel(names); label != "" {
		text += ", all with " + label
	} else {
		text += " (" + table.Some(names, namesInLine) + ")"
	}
	if f.detail != "" {
		text += "; " + f.detail
	}
	return text + "."
}

// since says when some nodes fell silent. It returns "" if they are heard.
func (r *Report) since(cases []nodeCase) string {
	bySilence := func(a, b nodeCase) int { return a.SilentSince.Compare(b.SilentSince) }
	first := slices.MinFunc(cases, bySilence)
	last := slices.MaxFunc(cases, bySilence)
	if first.SilentSince.IsZero() {
		return ""
	}
	text := " since " + r.timeOfDay(first.SilentSince)
	if last.SilentSince.Sub(first.SilentSince) > time.Minute {
		text += " to " + r.timeOfDay(last.SilentSince)
	}
	text += " UTC"
	if slices.ContainsFunc(cases, func(c nodeCase) bool { return c.NeverHeard }) {
		text += " or earlier"
	}
	return text
}

// timeOfDay adds the date to what is not of the last few hours.
func (r *Report) timeOfDay(at time.Time) string {
	if r.Now.Sub(at) > 12*time.Hour {
		return at.UTC().Format("Jan 2 15:04")
	}
	return at.UTC().Format("15:04")
}

// commonLabel returns the label that best sets some nodes apart, and whether no other node has it. A label that
// most of its nodes have survived points to nothing, and neither does one that the whole cluster has.
func (r *Report) commonLabel(names []string) (label string, exact bool) {
	if len(names) < 2 {
		return "", false
	}
	common := maps.Clone(r.labels[names[0]])
	for _, name := range names[1:] {
		maps.DeleteFunc(common, func(key, value string) bool { return !hasLabel(r.labels[name], key, value) })
	}
	mostHolders := min(2*len(names), len(r.labels)-1)
	fewest := len(r.labels)
	for _, key := range slices.SortedFunc(maps.Keys(common), shortestFirst) {
		holders := 0
		for _, set := range r.labels {
			if hasLabel(set, key, common[key]) {
				holders++
			}
		}
		if holders <= mostHolders && holders < fewest {
			label = key + "=" + common[key]
			fewest = holders
		}
	}
	return label, label != "" && fewest == len(names)
}

func hasLabel(set labels.Set, key, value string) bool { return set.Has(key) && set[key] == value }

func shortestFirst(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// consequences says what the trouble means for workloads.
func (r *Report) consequences(findings []finding) []string {
	var sentences []string
	stuck := 0
	for _, f := range findings {
		stuck += r.stuckStatefulPods(f)
	}
	if stuck > 0 {
		sentences = append(sentences,
			table.Count(stuck, "StatefulSet pod")+" cannot move until the power is known to be off.")
	}
	if r.Impact != nil && len(r.Impact.DarkServices) > 0 {
		var names []string
		for _, service := range r.Impact.DarkServices {
			names = append(names, service.Namespace+"/"+service.Name)
		}
		sentences = append(sentences, table.Count(len(names), "Service")+" with no ready endpoint: "+
			table.Some(names, namesInLine)+".")
	}
	return sentences
}

func (r *Report) stuckStatefulPods(f finding) int {
	if !f.mayRun || r.Impact == nil {
		return 0
	}
	stuck := 0
	for _, c := range f.cases {
		stuck += r.Impact.StatefulPods[c.Name]
	}
	return stuck
}
