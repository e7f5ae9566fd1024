package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

const nothing = "-"

type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// Print writes the report as tables in the style of kubectl.
func (r *Report) Print(w io.Writer) error {
	var text strings.Builder
	for _, t := range []table{r.summary(), r.zoneTable(), r.policyTable(), r.holdTable(), r.nodeTable(), r.machineTable(), r.settingTable(), r.podTable()} {
		if len(t) > 0 && text.Len() > 0 {
			text.WriteString("\n")
		}
		columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
		for _, row := range t {
			for i, cell := range row {
				row[i] = cmp.Or(plain.Text(cell), nothing)
			}
			if _, err := fmt.Fprintln(columns, strings.Join(row, "\t")); err != nil {
				return err
			}
		}
		if err := columns.Flush(); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r *Report) summary() (t table) {
	if r.Message != "" {
		t.add(r.Message)
	}
	if s := r.Settings; r.recorded {
		t.add("Leader:", fmt.Sprintf("%s (version %s)", r.Leader, r.Version))
		t.add("Health:", fmt.Sprintf("grace %v, at start-up %v; degraded nodes: %s, over %v",
			s.GracePeriod.Duration, s.StartupGracePeriod.Duration, s.DegradedNodeAction, s.DegradedNodeWindow.Duration))
		t.add("Zones:", fmt.Sprintf("rate %g/s; from %.4g%% unhealthy, %g/s above %d nodes and else 0",
			s.EvictionRate, 100*s.UnhealthyZoneThreshold, s.SecondaryEvictionRate, s.LargeClusterSize))
		evicting := "left to kube-controller-manager"
		if s.TaintEviction {
			evicting = fmt.Sprintf("default timeout %v; budget wait %v", s.PodEvictionTimeout.Duration, s.DisruptionBudgetWait.Duration)
		}
		massSilence := "off"
		if s.MassSilenceThreshold > 0 {
			massSilence = fmt.Sprintf("from %.4g%%, for up to %v", 100*s.MassSilenceThreshold, s.MassSilenceHold.Duration)
		}
		t.add("Eviction:", evicting+"; mass silence hold "+massSilence)
	}
	if len(r.Machines) > 0 && r.Pods == nil {
		t.add("Power:", r.powerSummary())
	}
	for _, warning := range r.Warnings {
		t.add("Warning:", warning)
	}
	return t
}

func (r *Report) zoneTable() (t table) {
	if len(r.Zones) > 0 {
		t.add("ZONE", "STATE", "NODES", "UNHEALTHY", "RATE")
	}
	for _, z := range r.Zones {
		t.add(z.Name, string(z.State), strconv.Itoa(z.Nodes), strconv.Itoa(z.Unhealthy), fmt.Sprintf("%g/s", z.Rate))
	}
	return t
}

func (r *Report) policyTable() (t table) {
	if len(r.Policies) > 0 {
		t.add("POLICY", "PRIORITY", "NODES", "SELECTOR")
	}
	for _, p := range r.Policies {
		selector := strings.Replace(metav1.FormatLabelSelector(&p.Spec.NodeSelector), "<none>", "<all>", 1)
		t.add(p.Name, fmt.Sprint(p.Spec.Priority), strconv.Itoa(p.Nodes), selector)
	}
	return t
}

func (r *Report) holdTable() (t table) {
	holds := slices.Clone(r.Holds)
	for _, pause := range r.ScopedPauses {
		holds = append(holds, *pause.Hold())
	}
	if len(holds) > 0 {
		t.add("HOLD", "ENDS", "DETAIL")
	}
	for _, hold := range holds {
		if hold.By != "" {
			hold.Detail += " (by " + hold.By + ")"
		}
		t.add(string(hold.Cause), r.when(hold.Until), hold.Detail)
	}
	return t
}

func (r *Report) settingTable() (t table) {
	if len(r.NodeSettings) > 0 {
		t.add("SETTING", "VALUE", "FROM")
		t.add("policy", r.Nodes[0].Policy, "")
	}
	for _, s := range r.NodeSettings {
		t.add(s.Name, s.Value, s.Origin)
	}
	return t
}

func (r *Report) nodeTable() (t table) {
	switch {
	case len(r.Nodes) > 0:
		t.add("NODE", "ZONE", "READY", "SAW", "NEXT", "WHEN", "HELD BY")
	case r.recorded:
		t.add("No node is in trouble.")
	}
	for _, n := range r.Nodes {
		saw := n.Saw
		if !n.SilentSince.IsZero() {
			saw += "; not heard for "
			if n.NeverHeard {
				saw += "at least "
			}
			saw += duration.HumanDuration(max(r.Now.Sub(n.SilentSince), 0))
		}
		t.add(n.Name, n.Zone, n.Ready, saw, n.Next, r.when(n.NextAt), r.obstacle(n))
	}
	if r.OmittedNodes > 0 {
		t.add(fmt.Sprintf("... and %d more", r.OmittedNodes))
	}
	return t
}

func (r *Report) obstacle(n records.Node) string {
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

func (r *Report) podTable() (t table) {
	switch {
	case len(r.Pods) > 0:
		t.add("POD", "STATE", "DEADLINE", "WHY")
	case r.Pods != nil:
		t.add("The node has no pods.")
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
		t.add(p.Namespace+"/"+p.Name, state, deadline, p.Why)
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
