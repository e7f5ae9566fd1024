// Package tune turns the measured gaps between heartbeats into advice on the grace period.
package tune

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const (
	// Advice needs at least minGaps gaps, measured over the time of minRenewals renewals. That is half
	// an hour if kubelets renew every 10 s.
	minGaps     = 1000
	minRenewals = 180
	// margin is how much longer than the longest gap a grace period should be.
	margin = 1.5
	// minSafeGracePeriod outlasts the 45 s that a kubelet takes to drop a dead HTTP/2 connection.
	minSafeGracePeriod = 50 * time.Second
	day                = 24 * time.Hour
)

// Reason says what a recommendation rests on.
type Reason string

const (
	// TooFew means that there is no recommendation, for lack of measurements.
	TooFew Reason = "too_few"
	// LongestGap means that the grace period must outlast the longest gap, with a margin.
	LongestGap Reason = "longest_gap"
	// ThreeRenewals means that the slowest node must be able to lose two renewals.
	ThreeRenewals Reason = "three_renewals"
	// DeadConnection means that the gaps would allow less than a kubelet takes to drop a dead connection.
	DeadConnection Reason = "dead_connection"
)

// Advice is what the tune command prints.
type Advice struct {
	Measured time.Time `json:"measured"`
	Now      time.Time `json:"now"`
	Groups   []Group   `json:"groups"`
}

// Group is the advice for the nodes of one policy, or for those that have none. Its times are in seconds.
type Group struct {
	records.Heartbeats
	Count       int         `json:"count"`
	SpanSeconds float64     `json:"spanSeconds"`
	Median      float64     `json:"medianSeconds"`
	P99         float64     `json:"p99Seconds"`
	Longest     float64     `json:"longestSeconds"`
	Candidates  []Candidate `json:"candidates"`
	// Recommended is the grace period to use. It is 0 if the Reason is TooFew.
	Recommended float64 `json:"recommendedSeconds,omitempty"`
	// Least is the shortest grace period that the measurements alone would allow.
	Least  float64 `json:"leastSeconds,omitempty"`
	Reason Reason  `json:"reason"`
	Why    string  `json:"why"`
}

// Candidate is a grace period, and how often it would have marked a node that came back without a reboot.
type Candidate struct {
	Seconds     float64 `json:"seconds"`
	FalseAlarms int     `json:"falseAlarms"`
}

// Advise judges a leader's measurements. It counts the false alarms of extraCandidates too.
func Advise(status *records.Status, now time.Time, extraCandidates []time.Duration) *Advice {
	advice := &Advice{Measured: status.Updated, Now: now, Groups: []Group{}}
	for _, measured := range status.Heartbeats {
		g := summarize(measured, status.Updated)
		g.recommend()
		g.Candidates = g.candidates(extraCandidates)
		advice.Groups = append(advice.Groups, g)
	}
	return advice
}

// summarize returns a group with its statistics, and no advice yet.
func summarize(measured records.Heartbeats, until time.Time) Group {
	g := Group{Heartbeats: measured}
	g.SpanSeconds = max(until.Sub(measured.Since), 0).Round(time.Second).Seconds()
	for _, gap := range g.Gaps {
		g.Count += gap.Count
	}
	g.Median = g.quantile(0.5)
	g.P99 = g.quantile(0.99)
	g.Longest = g.quantile(1)
	return g
}

// quantile relies on the gaps being sorted by length.
func (g *Group) quantile(share float64) float64 {
	seen := 0
	for _, gap := range g.Gaps {
		seen += gap.Count
		if float64(seen) >= share*float64(g.Count) {
			return gap.Seconds
		}
	}
	return 0
}

func (g *Group) gapsLongerThan(seconds float64) int {
	count := 0
	for _, gap := range g.Gaps {
		if gap.Seconds > seconds {
			count += gap.Count
		}
	}
	return count
}

// longestHiccup returns the longest gap that was too short to be an outage.
func (g *Group) longestHiccup() float64 {
	var longest float64
	for _, gap := range g.Gaps {
		if gap.Seconds <= records.LongestHiccup.Seconds() {
			longest = max(longest, gap.Seconds)
		}
	}
	return longest
}

// slowestInterval returns the usual gap of the node that renews least often.
func (g *Group) slowestInterval() float64 {
	if len(g.Slowest) == 0 {
		return g.Median
	}
	return max(g.Median, g.Slowest[0].Seconds)
}

// recommend takes the longest of three lower bounds on the grace period.
func (g *Group) recommend() {
	if g.Count < minGaps || g.SpanSeconds < minRenewals*g.Median {
		g.Reason = TooFew
		g.Why = fmt.Sprintf("these gaps are too few to advise on: it takes %d, and at least %d heartbeats of a node",
			minGaps, minRenewals)
		return
	}

	hiccup := g.longestHiccup()
	g.Least = math.Ceil(margin * hiccup)
	g.Reason = LongestGap
	g.Why = "that is 1.5 times the longest gap, " + formatSeconds(hiccup)

	interval := g.slowestInterval()
	threeRenewals := math.Floor(3*interval) + 1
	if threeRenewals > g.Least {
		g.Least = threeRenewals
		g.Reason = ThreeRenewals
		g.Why = "the slowest node sends a heartbeat every " + formatSeconds(interval) +
			", and must survive losing two"
	}

	g.Recommended = max(g.Least, minSafeGracePeriod.Seconds())
	if g.Recommended > g.Least {
		g.Reason = DeadConnection
		g.Why = "the gaps would allow " + formatSeconds(g.Least) +
			", but a kubelet needs 45s to reconnect when an API server or load balancer dies"
	}
	g.Why += g.caveats()
}

// caveats returns the sentences that follow the reason for a recommendation.
func (g *Group) caveats() string {
	var text string
	if outages := g.gapsLongerThan(records.LongestHiccup.Seconds()); outages > 0 {
		text += fmt.Sprintf(". %s over %v counted as real outages, not as slow heartbeats", table.Count(outages, "gap"), records.LongestHiccup)
	}
	if g.SpanSeconds < day.Seconds() {
		text += ". Look again after a whole day: backups and upgrades make longer gaps"
	}
	return text
}

// candidates returns the grace periods that matter, and some multiples of the usual gap.
func (g *Group) candidates(extra []time.Duration) []Candidate {
	periods := []float64{g.GracePeriod.Seconds(), minSafeGracePeriod.Seconds(), g.Least, g.Recommended}
	// Whole seconds drop a kubelet's jitter, so that the multiples are round numbers.
	interval := g.Median
	if interval > 1 {
		interval = math.Floor(interval)
	}
	for _, renewals := range []float64{1.5, 2, 3, 4, 6} {
		periods = append(periods, math.Round(renewals*interval))
	}
	for _, period := range extra {
		periods = append(periods, period.Seconds())
	}
	slices.Sort(periods)

	var candidates []Candidate
	for _, seconds := range slices.Compact(periods) {
		if seconds > 0 {
			candidates = append(candidates, Candidate{Seconds: seconds, FalseAlarms: g.gapsLongerThan(seconds)})
		}
	}
	return candidates
}
