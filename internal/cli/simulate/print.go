package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/timeline"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxPodRows is how many pods get a row each, unless the table is wide.
const maxPodRows = 40

var fateWords = map[Fate]string{
	Gone:      "deleted",
	Stuck:     "evicted, but stuck Terminating while its node is down",
	Tolerates: "stays: it tolerates a dead node for ever",
	Held:      "stays: its eviction is on hold, see above",
	Queued:    "stays: its node is in line for the NoExecute taint",
	Returned:  "stays: its node is restarted, and comes back",
	Waiting:   "stays: its eviction is not due yet; try a longer --for",
}

// Tables returns the answer for people. Unless wide is set, long tables are summed up.
func (a *Answer) Tables(wide bool) []table.Table {
	return []table.Table{
		a.summary(),
		timeline.Table(a.Timeline, a.offset, wide),
		a.holdTable(wide),
		a.podTable(wide),
		a.serviceTable(wide),
		a.notes(),
	}
}

func (a *Answer) summary() table.Table {
	var t table.Table
	t.Add(fmt.Sprintf("A forecast of the next %v. Nothing in the cluster was changed.", a.Length.Duration))
	if dying := sets.List(sets.New(a.Nodes...).Delete(a.AlreadyDown...)); len(dying) > 0 {
		t.Add("Going down now:", table.Some(dying, mostNamed))
	}
	if len(a.AlreadyDown) > 0 {
		t.Add("Already down:", table.Some(a.AlreadyDown, mostNamed))
	}
	if len(a.Nodes) == 0 {
		t.Add("Nodes:", "none is down; name some, or select them with -l, to see what their loss would do")
	}
	if others := a.OtherTroubledNodes; len(others) > 0 {
		t.Add("Also in trouble:", table.Count(len(others), "other node")+
			", not shown below, but counted for zone eviction rates and holds")
	}
	origin := "the running manager's"
	if a.SettingsFrom == "defaults" {
		origin = "the defaults"
	}
	s := a.Settings
	t.Add("Settings:", fmt.Sprintf("%s, unless you gave flags: grace period %v, pod eviction timeout %v, %g nodes/s",
		origin, s.GracePeriod.Duration, s.PodEvictionTimeout.Duration, s.EvictionRate))
	if len(a.Policies) > 0 {
		t.Add("Policies:", table.Some(a.Policies, 5))
	}
	return t
}

// holdTable has a row for each reason, since holds of one cause may differ in theirs.
func (a *Answer) holdTable(wide bool) table.Table {
	var firsts []records.Entry
	nodes := map[string]sets.Set[string]{}
	for _, e := range a.Timeline {
		if e.Code != records.Held {
			continue
		}
		if nodes[e.Detail] == nil {
			nodes[e.Detail] = sets.New[string]()
			firsts = append(firsts, e)
		}
		nodes[e.Detail].Insert(e.Node)
	}
	t := table.Table{{"ON HOLD", "FROM", "BECAUSE"}}
	for _, e := range firsts {
		where := e.Node
		if count := len(nodes[e.Detail]); count > 1 {
			where = table.Count(count, "node")
		}
		t.Add(where, a.sinceStart(e.At), e.Detail)
	}
	t = impact.Brief(t, wide)
	if len(firsts) == 0 {
		t = nil
	}
	if a.QueuedNodes > 0 {
		t.Add("Still in line for the NoExecute taint at the end, at the zone's eviction rate: " +
			table.Count(a.QueuedNodes, "node") + ".")
	}
	return t
}

func (a *Answer) podTable(wide bool) table.Table {
	if len(a.Nodes) == 0 || len(a.Pods) == 0 && a.couldNotRead("pods") {
		return nil
	}
	if len(a.Pods) == 0 {
		return table.Table{{"These nodes have no pods."}}
	}
	if !wide && len(a.Pods) > maxPodRows {
		return a.podCountTable()
	}
	t := table.Table{{"POD", "NODE", "WHEN", "WHAT HAPPENS"}}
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
	t := table.Table{{"PODS", "WHAT HAPPENS", "SUCH AS"}}
	for _, fate := range slices.Sorted(maps.Keys(byFate)) {
		t.Add(strconv.Itoa(len(byFate[fate])), fate, byFate[fate][0])
	}
	return t
}

func (p Pod) describeFate() string {
	switch {
	case p.Fate == Gone && p.Forced:
		return "deleted by force, so it can start on another node"
	case p.Fate == Stuck && p.AlreadyTerminating:
		return "already Terminating, and stuck while its node is down"
	}
	return fateWords[p.Fate]
}

func (a *Answer) serviceTable(wide bool) table.Table {
	t := table.Table{{"SERVICE WITH NO READY ENDPOINT", "FROM"}}
	for _, service := range a.DarkServices {
		t.Add(service.Namespace+"/"+service.Name, a.describeDark(service))
	}
	t = impact.Brief(t, wide)
	if len(a.DarkServices) == 0 {
		t = table.Table{{"No Service loses its last ready endpoint because of these nodes."}}
		if a.couldNotRead("pods") || a.couldNotRead("services") {
			t = table.Table{{"It is not known whether a Service loses its last ready endpoint."}}
		}
	}
	var others []string
	for _, service := range a.OtherDarkServices {
		others = append(others, service.Namespace+"/"+service.Name)
	}
	if len(others) > 0 {
		t.Add("With no working endpoint because of the other nodes in trouble: " + table.Some(others, mostNamed) + ".")
	}
	return t
}

func (a *Answer) describeDark(service DarkService) string {
	switch {
	case service.Already:
		return "it has none already"
	case service.At.IsZero():
		return fmt.Sprintf("not within %v: its traffic goes on to dead pods", a.Length.Duration)
	}
	return a.sinceStart(service.At)
}

func (a *Answer) couldNotRead(resource string) bool {
	return slices.ContainsFunc(a.Unread, func(unread impact.Unread) bool { return unread.Resource == resource })
}

func (a *Answer) notes() table.Table {
	t := table.Table{{"This forecast assumes:"}}
	notes := slices.Concat(a.Assumptions, a.builtInNotes())
	if a.SettingsFrom == "defaults" {
		notes = append(notes, "A manager starts now. None has reported that it is running, so check `status`.")
	}
	if !a.Settings.TaintEviction && !a.BuiltIn.TaintEviction.On() {
		notes = append(notes, "Nobody evicts. With --taint-eviction=false, that is left to kube-controller-manager.")
	}
	for _, note := range notes {
		t.Add("- " + note)
	}
	for _, warning := range a.Warnings {
		t.Add("Warning: " + warning)
	}
	for _, unread := range a.Unread {
		t.Add(unread.Warning())
	}
	return t
}

// offset is sinceStart for the timeline, which may begin with a heartbeat from before the start.
func (a *Answer) offset(at time.Time) string {
	if before := a.Start.Sub(at).Round(time.Second); before > 0 && !at.IsZero() {
		return "-" + before.String()
	}
	return a.sinceStart(at)
}

// sinceStart formats a time as, say, "+5m50s". It returns "" for the zero time.
func (a *Answer) sinceStart(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return "+" + max(at.Sub(a.Start), 0).Round(time.Second).String()
}
