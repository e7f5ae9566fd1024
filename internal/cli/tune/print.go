package tune

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Tables returns the advice for people. It has no wide form.
func (a *Advice) Tables(bool) []table.Table {
	age := max(a.Now.Sub(a.Measured), 0).Round(time.Second)
	tables := []table.Table{{
		{fmt.Sprintf("Gaps between the nodes' heartbeats (Lease renewals), as measured up to %v ago.", age)},
		{"Left out are reboots, pauses, and times when the manager could not reach the API server."},
		{"A false alarm is a gap longer than the grace period: a node that was alive would have been marked Unknown."},
	}}
	for _, g := range a.Groups {
		tables = append(tables, g.summary(), g.candidateTable())
	}
	return tables
}

func (g *Group) summary() table.Table {
	var t table.Table
	t.Add("Policy:", fmt.Sprintf("%s; %s, with a grace period of %v",
		cmp.Or(g.Policy, "none"), table.Count(g.Nodes, "node"), g.GracePeriod.Duration))
	t.Add("Observed:", fmt.Sprintf("%s in %s", table.Count(g.Count, "gap"), formatSeconds(g.SpanSeconds)))
	if g.Count > 0 {
		t.Add("Gaps:", fmt.Sprintf("median %s, 99%% within %s, longest %s",
			formatSeconds(g.Median), formatSeconds(g.P99), formatSeconds(g.Longest)))
		t.Add("Worst nodes:", g.worstNodes())
	}
	if g.Reason == TooFew {
		t.Add("Recommended:", "nothing yet; run this again later")
	} else {
		t.Add("Recommended:", g.action())
	}
	label := "Why:"
	for sentence := range strings.SplitSeq(g.Why, ". ") {
		t.Add(label, sentence)
		label = "Note:"
	}
	return t
}

// action says how to follow the recommendation.
func (g *Group) action() string {
	period := formatSeconds(g.Recommended)
	switch {
	case g.Recommended == g.GracePeriod.Seconds():
		return "keep the grace period of " + period
	case g.Policy == "":
		return "run the manager with --node-monitor-grace-period=" + period
	}
	return "set gracePeriod: " + period + " in policy " + g.Policy
}

func (g *Group) worstNodes() string {
	var nodes []string
	for _, gap := range g.Worst {
		nodes = append(nodes, gap.Node+" ("+formatSeconds(gap.Seconds)+")")
	}
	return strings.Join(nodes, ", ")
}

func (g *Group) candidateTable() table.Table {
	if g.Count == 0 {
		return nil
	}
	t := table.Table{{"GRACE PERIOD", "FALSE ALARMS", "NOTE"}}
	for _, candidate := range g.Candidates {
		var notes []string
		if candidate.Seconds == g.GracePeriod.Seconds() {
			notes = append(notes, "in use now")
		}
		if candidate.Seconds == g.Recommended {
			notes = append(notes, "recommended")
		}
		t.Add(formatSeconds(candidate.Seconds), strconv.Itoa(candidate.FalseAlarms), strings.Join(notes, ", "))
	}
	return t
}

func formatSeconds(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}
