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

var fateWords = map[Fate]string{
	Gone: "deleted by force", Stuck: "evicted, but stuck Terminating", Tolerates: "stays: tolerates a dead node",
	Held: "stays: held", Queued: "stays: its node awaits its turn", Waiting: "stays: not due yet",
}

// Tables tells it, in full if wide.
func (a *Answer) Tables(wide bool) []table.Table {
	var head, brakes, services, notes table.Table
	head.Add("Dying:", fmt.Sprintf("%s, just after a heartbeat; followed for %v", cmp.Or(table.Some(a.Nodes, 3), "no node"), a.Length.Duration))
	head.Add("Settings:", fmt.Sprintf("from the %s and your flags; grace %v, rate %g/s, default timeout %v",
		a.SettingsFrom, a.Settings.GracePeriod.Duration, a.Settings.EvictionRate, a.Settings.PodEvictionTimeout.Duration))
	if len(a.Policies) > 0 {
		head.Add("Policies:", table.Some(a.Policies, 5))
	}
	if brakes.Add("BRAKE", "FROM", "NODES", "DETAIL"); len(a.Brakes) == 0 {
		brakes = table.Table{{"No brake engages."}}
	}
	for _, b := range a.Brakes {
		brakes.Add(string(b.Cause), a.clock(b.At), strconv.Itoa(b.Nodes), b.Detail)
	}
	if a.QueuedNodes > 0 {
		brakes.Add("At the end, " + table.Count(a.QueuedNodes, "node") + " still wait for a turn at their zone's rate.")
	}
	if services.Add("SERVICE THAT GOES DARK", "NO READY ENDPOINT FROM"); len(a.DarkServices) == 0 {
		services = table.Table{{"No Service goes dark."}}
	}
	for _, s := range a.DarkServices {
		services.Add(s.Namespace+"/"+s.Name, cmp.Or(a.clock(s.At), fmt.Sprintf("not within %v: dead pods still get traffic", a.Length.Duration)))
	}
	if !a.Settings.TaintEviction {
		notes.Add("With --taint-eviction=false, kube-controller-manager evicts, which is not simulated.")
	}
	notes.Add("No pod is replaced in a simulation, and no node returns. Nothing was written.")
	for _, u := range a.Unread {
		notes.Add(u.Warning())
	}
	return []table.Table{head, timeline.Table(a.Timeline, a.clock, wide), brakes, a.podTable(wide), impact.Brief(services, wide), notes}
}

func (a *Answer) clock(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return "+" + max(at.Sub(a.Start), 0).Round(time.Second).String()
}

// podTable counts the pods by their fate if there are too many to name.
func (a *Answer) podTable(wide bool) (t table.Table) {
	const mostNamed = 40
	words := func(p Pod) string {
		if p.Cause != "" {
			return fateWords[p.Fate] + " (" + string(p.Cause) + ")"
		}
		return fateWords[p.Fate]
	}
	if len(a.Pods) == 0 {
		return table.Table{{"Those nodes have no pods."}}
	} else if wide || len(a.Pods) <= mostNamed {
		t.Add("POD", "NODE", "WHEN", "FATE")
		for _, p := range a.Pods {
			t.Add(p.Pod, p.Node, a.clock(p.At), words(p))
		}
		return t
	}
	byFate := map[string][]string{}
	for _, p := range a.Pods {
		byFate[words(p)] = append(byFate[words(p)], p.Pod)
	}
	t.Add("PODS", "FATE", "SUCH AS")
	for _, fate := range slices.Sorted(maps.Keys(byFate)) {
		t.Add(strconv.Itoa(len(byFate[fate])), fate, byFate[fate][0])
	}
	return t
}
