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
	title := fmt.Sprintf("Gaps between Lease renewals, as of %v ago. Blind time, pauses and reboots are left out.", age)
	tables := []table.Table{{{title}}}
	for _, g := range a.Groups {
		tables = append(tables, g.summary(), g.candidateTable())
	}
	return tables
}

func (g *Group) summary() table.Table {
	var t table.Table
	t.Add("Policy:", fmt.Sprintf("%s, with %s and a grace period of %v",
		cmp.Or(g.Policy, "none"), table.Count(g.Nodes, "node"), g.GracePeriod.Duration))
	t.Add("Observed:", fmt.Sprintf("%s in %s", table.Count(g.Count, "gap"), formatSeconds(g.SpanSeconds)))
	if g.Count > 0 {
		t.Add("Gaps:", fmt.Sprintf("median %s, 99%% within %s, longest %s",
			formatSeconds(g.Median), formatSeconds(g.P99), formatSeconds(g.Longest)))
		t.Add("Worst nodes:", g.worstNodes())
	}
	if g.Reason == TooFew {
		t.Add("Recommended:", "nothing yet; "+g.Why+".")
	} else {
		t.Add("Recommended:", formatSeconds(g.Recommended)+": "+g.Why+".")
	}
	return t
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
			notes = append(notes, "in force")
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
