package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// mostNodes is how many troubled nodes get a line each, unless the table is wide.
const mostNodes = 25

// Tables tells the report to people.
func (r *Report) Tables(wide bool) []table.Table {
	tables := []table.Table{r.summary(), r.zoneTable(), r.policyTable(), r.holdTable(), r.nodeTable(wide), r.machineTable(wide), r.settingTable(), r.podTable()}
	if r.Impact != nil {
		tables = append(tables, r.Impact.Tables(wide)...)
	}
	return tables
}

func (r *Report) summary() (t table.Table) {
	if r.Message != "" {
		t.Add(r.Message)
	}
	if s := r.Settings; r.recorded {
		t.Add("Leader:", fmt.Sprintf("%s (version %s)", r.Leader, r.Version))
		t.Add("Health:", fmt.Sprintf("grace %v, at start-up %v; degraded nodes: %s, over %v",
			s.GracePeriod.Duration, s.StartupGracePeriod.Duration, s.DegradedNodeAction, s.DegradedNodeWindow.Duration))
		t.Add("Zones:", fmt.Sprintf("rate %g/s; from %.4g%% unhealthy, %g/s above %d nodes and else 0",
			s.EvictionRate, 100*s.UnhealthyZoneThreshold, s.SecondaryEvictionRate, s.LargeClusterSize))
		evicting := "left to kube-controller-manager"
		if s.TaintEviction {
			evicting = fmt.Sprintf("default timeout %v; budget wait %v", s.PodEvictionTimeout.Duration, s.DisruptionBudgetWait.Duration)
		}
		massSilence := "off"
		if s.MassSilenceThreshold > 0 {
			massSilence = fmt.Sprintf("from %.4g%%, for up to %v", 100*s.MassSilenceThreshold, s.MassSilenceHold.Duration)
		}
		t.Add("Eviction:", evicting+"; mass silence hold "+massSilence)
	}
	if len(r.Machines) > 0 && r.Pods == nil {
		t.Add("Power:", r.powerSummary())
	}
	for _, warning := range r.Warnings {
		t.Add("Warning:", warning)
	}
	return t
}

func (r *Report) zoneTable() (t table.Table) {
	if len(r.Zones) > 0 {
		t.Add("ZONE", "STATE", "NODES", "UNHEALTHY", "RATE")
	}
	for _, z := range r.Zones {
		t.Add(z.Name, string(z.State), strconv.Itoa(z.Nodes), strconv.Itoa(z.Unhealthy), fmt.Sprintf("%g/s", z.Rate))
	}
	return t
}

func (r *Report) policyTable() (t table.Table) {
	if len(r.Policies) > 0 {
		t.Add("POLICY", "PRIORITY", "NODES", "SELECTOR")
	}
	for _, p := range r.Policies {
		selector := p.Spec.Selection()
		t.Add(p.Name, fmt.Sprint(p.Spec.Priority), strconv.Itoa(p.Nodes), selector)
	}
	return t
}

func (r *Report) holdTable() (t table.Table) {
	holds := slices.Clone(r.Holds)
	for _, pause := range r.ScopedPauses {
		holds = append(holds, *pause.Hold())
	}
	if len(holds) > 0 {
		t.Add("HOLD", "ENDS", "DETAIL")
	}
	for _, hold := range holds {
		if hold.By != "" {
			hold.Detail += " (by " + hold.By + ")"
		}
		t.Add(string(hold.Cause), r.when(hold.Until), hold.Detail)
	}
	return t
}

func (r *Report) settingTable() (t table.Table) {
	if len(r.NodeSettings) > 0 {
		t.Add("SETTING", "VALUE", "FROM")
		t.Add("policy", r.Nodes[0].Policy, "")
	}
	for _, s := range r.NodeSettings {
		t.Add(s.Name, s.Value, s.Origin)
	}
	return t
}

func (r *Report) nodeTable(wide bool) (t table.Table) {
	switch {
	case len(r.Nodes) > 0:
		t.Add("NODE", "ZONE", "READY", "SAW", "NEXT", "WHEN", "HELD BY")
	case r.recorded:
		t.Add("No node is in trouble.")
	}
	nodes := r.Nodes
	if !wide && len(nodes) > mostNodes {
		nodes = alike(nodes)
	}
	for _, n := range nodes {
		saw := n.Saw
		if !n.SilentSince.IsZero() {
			saw += "; not heard for "
			if n.NeverHeard {
				saw += "at least "
			}
			saw += duration.HumanDuration(max(r.Now.Sub(n.SilentSince), 0))
		}
		t.Add(n.Name, n.Zone, n.Ready, saw, n.Next, r.when(n.NextAt), r.obstacle(n))
	}
	if len(nodes) < len(r.Nodes) {
		t = t.Limit(mostNodes, "-o wide has all")
		t.Add("Nodes in the same state share a line, which tells of the first. -o wide has each.")
	}
	if r.OmittedNodes > 0 {
		t.Add(fmt.Sprintf("... and %d more", r.OmittedNodes))
	}
	return t
}

// alike returns one node for all that are in the same state, with their number in its name.
func alike(nodes []records.TroubledNode) (firsts []records.TroubledNode) {
	type state struct {
		zone, ready, step string
		cause             records.Cause
		failing, degraded bool
	}
	places, counts := map[state]int{}, []int{}
	for _, n := range nodes {
		s := state{n.Zone, n.Ready, fmt.Sprint(n.Step, n.Signs), cmp.Or(n.Held, &records.Hold{}).Cause, n.Failure != "", n.Degraded}
		if _, known := places[s]; !known {
			places[s], firsts, counts = len(firsts), append(firsts, n), append(counts, 0)
		}
		counts[places[s]]++
	}
	for i, count := range counts {
		if count > 1 {
			firsts[i].Name += fmt.Sprintf(" and %d more", count-1)
		}
	}
	return firsts
}

func (r *Report) obstacle(n records.TroubledNode) string {
	var obstacles []string
	switch {
	case n.Held != nil && !n.Held.Until.IsZero():
		obstacles = append(obstacles, fmt.Sprintf("%s (ends %s)", n.Held.Detail, r.when(n.Held.Until)))
	case n.Held != nil:
		obstacles = append(obstacles, n.Held.Detail)
	}
	if n.Failure != "" {
		obstacles = append(obstacles, "a failing request: "+n.Failure)
	}
	return strings.Join(obstacles, "; ")
}

func (r *Report) podTable() (t table.Table) {
	switch {
	case len(r.Pods) > 0:
		t.Add("POD", "STATE", "DEADLINE", "WHY")
	case r.Pods != nil:
		t.Add("The node has no pods.")
	}
	for _, p := range r.Pods {
		state := "NotReady"
		switch {
		case p.Terminating:
			state = "Terminating"
		case p.InService:
			state = "Ready"
		}
		deadline := ""
		if !p.Deadline.IsZero() {
			deadline = fmt.Sprintf("%s (%s)", p.Deadline.UTC().Format(time.RFC3339), r.when(p.Deadline))
		}
		t.Add(p.Namespace+"/"+p.Name, state, deadline, p.Why)
	}
	return t
}

func (r *Report) when(at time.Time) string {
	switch wait := at.Sub(r.Now).Round(time.Second); {
	case at.IsZero():
		return ""
	case wait > 0:
		return "in " + duration.HumanDuration(wait)
	case wait < 0:
		return duration.HumanDuration(-wait) + " ago"
	}
	return "now"
}
