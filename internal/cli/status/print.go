package status

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxNodeRows is how many troubled nodes get a row each, unless the table is wide.
const maxNodeRows = 25

// Tables returns the report for people. Unless wide is set, long tables are cut short.
func (r *Report) Tables(wide bool) []table.Table {
	tables := []table.Table{
		r.summary(),
		r.zoneTable(),
		r.policyTable(),
		r.holdTable(),
		r.nodeTable(wide),
		r.machineTable(wide),
		r.watchdogTable(wide),
		r.settingTable(),
		r.podTable(),
	}
	if r.Impact != nil {
		tables = append(tables, r.Impact.Tables(wide)...)
	}
	return tables
}

func (r *Report) summary() table.Table {
	var t table.Table
	if r.Message != "" {
		t.Add(r.Message)
	}
	if r.recorded {
		t.Add("Leader:", fmt.Sprintf("%s (version %s)", r.Leader, r.Version))
		t.Add("Health:", describeHealthSettings(r.Settings))
		t.Add("Zones:", describeZoneSettings(r.Settings))
		t.Add("Eviction:", describeEvictionSettings(r.Settings))
	}
	if summary := r.builtInSummary(); summary != "" {
		t.Add("Built-in:", summary)
	}
	r.addPowerSummary(&t)
	r.addWatchdogSummary(&t)
	for _, warning := range r.Warnings {
		t.Add("Warning:", warning)
	}
	return t
}

func describeHealthSettings(s records.Settings) string {
	return fmt.Sprintf("grace %v, at start-up %v; degraded nodes: %s, over %v",
		s.GracePeriod.Duration, s.StartupGracePeriod.Duration, s.DegradedNodeAction, s.DegradedNodeWindow.Duration)
}

func describeZoneSettings(s records.Settings) string {
	return fmt.Sprintf("rate %g/s; from %.4g%% unhealthy, %g/s above %d nodes and else 0",
		s.EvictionRate, 100*s.UnhealthyZoneThreshold, s.SecondaryEvictionRate, s.LargeClusterSize)
}

func describeEvictionSettings(s records.Settings) string {
	evicting := "left to kube-controller-manager"
	if s.TaintEviction {
		evicting = fmt.Sprintf("default timeout %v; budget wait %v",
			s.PodEvictionTimeout.Duration, s.DisruptionBudgetWait.Duration)
	}
	massSilence := "off"
	if s.MassSilenceThreshold > 0 {
		massSilence = fmt.Sprintf("from %.4g%%, for up to %v", 100*s.MassSilenceThreshold, s.MassSilenceHold.Duration)
	}
	return evicting + "; mass silence hold " + massSilence
}

func (r *Report) zoneTable() table.Table {
	if len(r.Zones) == 0 {
		return nil
	}
	t := table.Table{{"ZONE", "STATE", "NODES", "UNHEALTHY", "RATE"}}
	for _, z := range r.Zones {
		t.Add(z.Name, string(z.State), strconv.Itoa(z.Nodes), strconv.Itoa(z.Unhealthy), fmt.Sprintf("%g/s", z.Rate))
	}
	return t
}

func (r *Report) policyTable() table.Table {
	if len(r.Policies) == 0 {
		return nil
	}
	t := table.Table{{"POLICY", "PRIORITY", "NODES", "SELECTOR"}}
	for _, p := range r.Policies {
		selector := p.Spec.Selection()
		t.Add(p.Name, fmt.Sprint(p.Spec.Priority), strconv.Itoa(p.Nodes), selector)
	}
	return t
}

func (r *Report) holdTable() table.Table {
	holds := slices.Clone(r.Holds)
	for _, pause := range r.ScopedPauses {
		holds = append(holds, *pause.Hold())
	}
	if len(holds) == 0 {
		return nil
	}
	t := table.Table{{"HOLD", "ENDS", "DETAIL"}}
	for _, hold := range holds {
		detail := hold.Detail
		if hold.By != "" {
			detail += " (by " + hold.By + ")"
		}
		t.Add(string(hold.Cause), r.when(hold.Until), detail)
	}
	return t
}

func (r *Report) settingTable() table.Table {
	if len(r.NodeSettings) == 0 {
		return nil
	}
	t := table.Table{{"SETTING", "VALUE", "FROM"}}
	t.Add("policy", r.Nodes[0].Policy, "")
	for _, s := range r.NodeSettings {
		t.Add(s.Name, s.Value, s.Origin)
	}
	return t
}

func (r *Report) nodeTable(wide bool) table.Table {
	var t table.Table
	if len(r.Nodes) > 0 {
		t.Add("NODE", "ZONE", "READY", "SAW", "NEXT", "WHEN", "HELD BY")
	} else if r.recorded {
		t.Add("No node is in trouble.")
	}
	nodes := r.Nodes
	if !wide && len(nodes) > maxNodeRows {
		nodes = groupByState(nodes)
	}
	for _, n := range nodes {
		t.Add(n.Name, n.Zone, n.Ready, r.symptoms(n), n.Next, r.when(n.NextAt), r.obstacle(n))
	}
	if len(nodes) < len(r.Nodes) {
		t = t.Limit(maxNodeRows, "-o wide has all")
		t.Add("Nodes in the same state share a line, which tells of the first. -o wide has each.")
	}
	if r.OmittedNodes > 0 {
		t.Add(fmt.Sprintf("... and %d more", r.OmittedNodes))
	}
	return t
}

// nodeState is what nodes must have in common to share a row.
type nodeState struct {
	zone, ready, step, signs string
	heldBy                   records.Cause
	failing, degraded        bool
}

func stateOf(n records.TroubledNode) nodeState {
	state := nodeState{
		zone:     n.Zone,
		ready:    n.Ready,
		step:     n.Step,
		signs:    fmt.Sprint(n.Signs),
		failing:  n.Failure != "",
		degraded: n.Degraded,
	}
	if n.Held != nil {
		state.heldBy = n.Held.Cause
	}
	return state
}

// groupByState returns the first node in each state, with the number of the others added to its name.
func groupByState(nodes []records.TroubledNode) []records.TroubledNode {
	var firsts []records.TroubledNode
	counts := map[nodeState]int{}
	for _, n := range nodes {
		state := stateOf(n)
		if counts[state] == 0 {
			firsts = append(firsts, n)
		}
		counts[state]++
	}
	for i, first := range firsts {
		if others := counts[stateOf(first)] - 1; others > 0 {
			firsts[i].Name += fmt.Sprintf(" and %d more", others)
		}
	}
	return firsts
}

// symptoms says what the leader saw of a node, and how long the node has been silent.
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

// obstacle says what keeps a node's next step from happening: a hold, a failing request, or both.
func (r *Report) obstacle(n records.TroubledNode) string {
	var obstacles []string
	if n.Held != nil {
		hold := n.Held.Detail
		if !n.Held.Until.IsZero() {
			hold += " (ends " + r.when(n.Held.Until) + ")"
		}
		obstacles = append(obstacles, hold)
	}
	if n.Failure != "" {
		obstacles = append(obstacles, "a failing request: "+n.Failure)
	}
	return strings.Join(obstacles, "; ")
}

func (r *Report) podTable() table.Table {
	if r.Pods == nil {
		return nil // The report is not about one node.
	}
	if len(r.Pods) == 0 {
		return table.Table{{"The node has no pods."}}
	}
	t := table.Table{{"POD", "STATE", "DEADLINE", "WHY"}}
	for _, p := range r.Pods {
		deadline := ""
		if !p.Deadline.IsZero() {
			deadline = fmt.Sprintf("%s (%s)", p.Deadline.UTC().Format(time.RFC3339), r.when(p.Deadline))
		}
		t.Add(p.Namespace+"/"+p.Name, p.state(), deadline, p.Why)
	}
	return t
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
