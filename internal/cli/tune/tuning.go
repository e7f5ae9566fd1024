// Package tune turns the measured gaps between heartbeats into advice on the grace period.
package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const (
	// Advice needs so many gaps, over the time of so many renewals: half an hour at the default rhythm.
	fewestGaps, fewestRenewals = 1000, 180
	margin                     = 1.5
	// leastSafe outlasts the 45 s that a kubelet takes to drop a dead HTTP/2 connection.
	leastSafe = 50 * time.Second
	fullCycle = 24 * time.Hour
)

// Reason says what a recommendation rests on.
type Reason string

// The reasons. With the first there is no recommendation.
const (
	TooFew         Reason = "too_few"
	LongestGap     Reason = "longest_gap"
	ThreeRenewals  Reason = "three_renewals"
	DeadConnection Reason = "dead_connection"
)

// Advice is what the tune command prints.
type Advice struct {
	Measured time.Time `json:"measured"`
	Now      time.Time `json:"now"`
	Groups   []Group   `json:"groups"`
}

// Group is the nodes of one policy, or of none.
type Group struct {
	records.Heartbeats
	Count       int         `json:"count"`
	SpanSeconds float64     `json:"spanSeconds"`
	Median      float64     `json:"medianSeconds"`
	P99         float64     `json:"p99Seconds"`
	Longest     float64     `json:"longestSeconds"`
	Candidates  []Candidate `json:"candidates"`
	// Recommended is unset with the Reason TooFew. Least is what the measurements alone would allow.
	Recommended float64 `json:"recommendedSeconds,omitempty"`
	Least       float64 `json:"leastSeconds,omitempty"`
	Reason      Reason  `json:"reason"`
	Why         string  `json:"why"`
}

// Candidate is a grace period, and how often it would have marked a node that came back without a reboot.
type Candidate struct {
	Seconds     float64 `json:"seconds"`
	FalseAlarms int     `json:"falseAlarms"`
}

// Advise judges a leader's measurements. also are further candidates.
func Advise(status *records.Status, now time.Time, also []time.Duration) *Advice {
	advice := &Advice{Measured: status.Updated, Now: now, Groups: []Group{}}
	for _, measured := range status.Heartbeats {
		g := Group{Heartbeats: measured, SpanSeconds: max(status.Updated.Sub(measured.Since), 0).Round(time.Second).Seconds()}
		g.Count = g.longerThan(-1)
		g.Median, g.P99, g.Longest = g.quantile(0.5), g.quantile(0.99), g.quantile(1)
		g.recommend()
		g.weigh(also)
		advice.Groups = append(advice.Groups, g)
	}
	return advice
}

func (g *Group) longerThan(seconds float64) (count int) {
	for _, gap := range g.Gaps {
		if gap.Seconds > seconds {
			count += gap.Count
		}
	}
	return count
}

func (g *Group) quantile(share float64) float64 {
	seen := 0
	for _, gap := range g.Gaps {
		if seen += gap.Count; float64(seen) >= share*float64(g.Count) {
			return gap.Seconds
		}
	}
	return 0
}

func spell(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}

func (g *Group) recommend() {
	if needed := fewestRenewals * g.Median; g.Count < fewestGaps || g.SpanSeconds < needed {
		g.Reason, g.Why = TooFew, fmt.Sprintf("these are too few to advise on: it takes %d gaps, over the time of %d renewals", fewestGaps, fewestRenewals)
		return
	}
	var hiccup, usual float64
	for _, gap := range g.Gaps {
		if gap.Seconds <= records.LongestHiccup.Seconds() {
			hiccup = gap.Seconds
		}
	}
	if usual = g.Median; len(g.Slowest) > 0 {
		usual = max(usual, g.Slowest[0].Seconds)
	}
	g.Least, g.Reason, g.Why = math.Ceil(margin*hiccup), LongestGap, "half as much again as the longest gap, "+spell(hiccup)
	if renewals := math.Floor(3*usual) + 1; renewals > g.Least {
		g.Least, g.Reason, g.Why = renewals, ThreeRenewals, "the slowest node renews every "+spell(usual)+", and must be able to lose two renewals"
	}
	if g.Recommended = g.Least; g.Least < leastSafe.Seconds() {
		g.Recommended, g.Reason = leastSafe.Seconds(), DeadConnection
		g.Why = fmt.Sprintf("the gaps would allow %s, but a kubelet takes 45s to drop a dead HTTP/2 connection, as when a load balancer fails", spell(g.Least))
	}
	if outages := g.longerThan(records.LongestHiccup.Seconds()); outages > 0 {
		g.Why += fmt.Sprintf(". %s over %v counted as outages", table.Count(outages, "gap"), records.LongestHiccup)
	}
	if g.SpanSeconds < fullCycle.Seconds() {
		g.Why += ". Look again after a whole day: backups and upgrades make longer gaps"
	}
}

// weigh tries some multiples of the usual gap, and the grace periods that matter.
func (g *Group) weigh(also []time.Duration) {
	candidates := []float64{g.GracePeriod.Seconds(), leastSafe.Seconds(), g.Least, g.Recommended}
	for _, renewals := range []float64{1.5, 2, 3, 4, 6} {
		candidates = append(candidates, math.Round(renewals*math.Max(math.Floor(g.Median), min(g.Median, 1))))
	}
	for _, candidate := range also {
		candidates = append(candidates, candidate.Seconds())
	}
	slices.Sort(candidates)
	for _, seconds := range slices.Compact(candidates) {
		if seconds > 0 {
			g.Candidates = append(g.Candidates, Candidate{seconds, g.longerThan(seconds)})
		}
	}
}

// Tables tells it to people.
func (a *Advice) Tables(bool) []table.Table {
	tables := []table.Table{{{fmt.Sprintf("Gaps between Lease renewals, as of %v ago. Blind time, pauses and reboots are left out.", max(a.Now.Sub(a.Measured), 0).Round(time.Second))}}}
	for _, g := range a.Groups {
		var head, candidates table.Table
		head.Add("Policy:", fmt.Sprintf("%s, with %s and a grace period of %v", cmp.Or(g.Policy, "none"), table.Count(g.Nodes, "node"), g.GracePeriod.Duration))
		head.Add("Observed:", fmt.Sprintf("%s in %s", table.Count(g.Count, "gap"), spell(g.SpanSeconds)))
		if g.Count > 0 {
			var worst []string
			for _, n := range g.Worst {
				worst = append(worst, n.Node+" ("+spell(n.Seconds)+")")
			}
			head.Add("Gaps:", fmt.Sprintf("median %s, 99%% within %s, longest %s", spell(g.Median), spell(g.P99), spell(g.Longest)))
			head.Add("Worst nodes:", strings.Join(worst, ", "))
			candidates.Add("GRACE PERIOD", "FALSE ALARMS", "NOTE")
			for _, c := range g.Candidates {
				candidates.Add(spell(c.Seconds), strconv.Itoa(c.FalseAlarms), g.remark(c))
			}
		}
		if g.Reason == TooFew {
			head.Add("Recommended:", "nothing yet; "+g.Why+".")
		} else {
			head.Add("Recommended:", spell(g.Recommended)+": "+g.Why+".")
		}
		tables = append(tables, head, candidates)
	}
	return tables
}

func (g *Group) remark(c Candidate) string {
	var remarks []string
	if c.Seconds == g.GracePeriod.Seconds() {
		remarks = append(remarks, "in force")
	}
	if c.Seconds == g.Recommended {
		remarks = append(remarks, "recommended")
	}
	return strings.Join(remarks, ", ")
}
