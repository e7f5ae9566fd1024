package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/timeline"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxPodRows is how many pods get a row each, unless the table is wide.
const maxPodRows = 40

var fateWords = map[Fate]string{
	Gone:      "deleted by force",
	Stuck:     "evicted, but stuck Terminating",
	Tolerates: "stays: tolerates a dead node",
	Held:      "stays: held",
	Queued:    "stays: its node awaits its turn",
	Waiting:   "stays: not due yet",
}

// Tables returns the answer for people. Unless wide is set, long tables are summed up.
func (a *Answer) Tables(wide bool) []table.Table {
	return []table.Table{
		a.summary(),
		timeline.Table(a.Timeline, a.sinceStart, wide),
		a.brakeTable(),
		a.podTable(wide),
		impact.Brief(a.serviceTable(), wide),
		a.notes(),
	}
}

func (a *Answer) summary() table.Table {
	var t table.Table
	dying := cmp.Or(table.Some(a.Nodes, 3), "no node")
	t.Add("Dying:", fmt.Sprintf("%s, just after a heartbeat; followed for %v", dying, a.Length.Duration))
	s := a.Settings
	t.Add("Settings:", fmt.Sprintf("from the %s and your flags; grace %v, rate %g/s, default timeout %v",
		a.SettingsFrom, s.GracePeriod.Duration, s.EvictionRate, s.PodEvictionTimeout.Duration))
	if len(a.Policies) > 0 {
		t.Add("Policies:", table.Some(a.Policies, 5))
	}
	return t
}

func (a *Answer) brakeTable() table.Table {
	var t table.Table
	if len(a.Brakes) == 0 {
		t.Add("No brake engages.")
	} else {
		t.Add("BRAKE", "FROM", "NODES", "DETAIL")
	}
	for _, brake := range a.Brakes {
		t.Add(string(brake.Cause), a.sinceStart(brake.At), strconv.Itoa(brake.Nodes), brake.Detail)
	}
	if a.QueuedNodes > 0 {
		t.Add("At the end, " + table.Count(a.QueuedNodes, "node") + " still wait for a turn at their zone's rate.")
	}
	return t
}

func (a *Answer) podTable(wide bool) table.Table {
	if len(a.Pods) == 0 {
		return table.Table{{"Those nodes have no pods."}}
	}
	if !wide && len(a.Pods) > maxPodRows {
		return a.podCountTable()
	}
	t := table.Table{{"POD", "NODE", "WHEN", "FATE"}}
	for _, p := range a.Pods {
		t.Add(p.Pod, p.Node, a.sinceStart(p.At), p.describeFate())
	}
	return t
}

// podCountTable counts the pods by their fate, and names one of each.
func (a *Answer) podCountTable() table.Table {
	byFate := map[string][]string{}
	for _, p := range a.Pods {
		fate := p.describeFate()
		byFate[fate] = append(byFate[fate], p.Pod)
	}
	t := table.Table{{"PODS", "FATE", "SUCH AS"}}
	for _, fate := range slices.Sorted(maps.Keys(byFate)) {
		t.Add(strconv.Itoa(len(byFate[fate])), fate, byFate[fate][0])
	}
	return t
}

func (p Pod) describeFate() string {
	if p.Cause == "" {
		return fateWords[p.Fate]
	}
	return fateWords[p.Fate] + " (" + string(p.Cause) + ")"
}

func (a *Answer) serviceTable() table.Table {
	if len(a.DarkServices) == 0 {
		return table.Table{{"No Service goes dark."}}
	}
	t := table.Table{{"SERVICE THAT GOES DARK", "NO READY ENDPOINT FROM"}}
	for _, service := range a.DarkServices {
		from := a.sinceStart(service.At)
		if service.At.IsZero() {
			from = fmt.Sprintf("not within %v: dead pods still get traffic", a.Length.Duration)
		}
		t.Add(service.Namespace+"/"+service.Name, from)
	}
	return t
}

func (a *Answer) notes() table.Table {
	var t table.Table
	for _, note := range a.builtInNotes() {
		t.Add(note)
	}
	if !a.Settings.TaintEviction && !a.BuiltIn.TaintEviction.On() {
		t.Add("With --taint-eviction=false, kube-controller-manager evicts, which is not simulated.")
	}
	t.Add("No pod is replaced in a simulation, and no node returns. Nothing was written.")
	for _, unread := range a.Unread {
		t.Add(unread.Warning())
	}
	return t
}

// sinceStart formats a time as, say, "+5m50s". It returns "" for the zero time.
func (a *Answer) sinceStart(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return "+" + max(at.Sub(a.Start), 0).Round(time.Second).String()
}
