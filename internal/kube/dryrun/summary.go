package dryrun

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const mostExamples = 10

// Summary is how a dry run compares with what really happened.
type Summary struct {
	ToleranceSeconds float64 `json:"toleranceSeconds"`
	Decisions        []Tally `json:"decisions"`
	// Differences are the first few, and Undecided counts what was too recent for the other side to have followed.
	Differences []Finding `json:"differences"`
	Undecided   int       `json:"undecided"`
}

// Tally is the outcomes of one Decision.
type Tally struct {
	Decision Decision        `json:"decision"`
	Outcomes map[Outcome]int `json:"outcomes"`
	// These say how much later we were where both acted; below 0 if earlier.
	LeastSeconds float64 `json:"leastSeconds"`
	MeanSeconds  float64 `json:"meanSeconds"`
	MostSeconds  float64 `json:"mostSeconds"`
}

func newSummary(tolerance time.Duration) Summary {
	s := Summary{ToleranceSeconds: tolerance.Seconds(), Differences: []Finding{}}
	for _, decision := range Decisions {
		t := Tally{Decision: decision, Outcomes: map[Outcome]int{}}
		for _, outcome := range Outcomes {
			t.Outcomes[outcome] = 0
		}
		s.Decisions = append(s.Decisions, t)
	}
	return s
}

// Paired reports whether both sides acted.
func (o Outcome) Paired() bool { return o != OnlyOurs && o != OnlyReal }

func (t *Tally) pairs() int { return t.Outcomes[Agreed] + t.Outcomes[Earlier] + t.Outcomes[Later] }

func (s *Summary) add(f Finding) {
	t := &s.Decisions[slices.Index(Decisions, f.Decision)]
	if t.Outcomes[f.Outcome]++; f.Outcome != Agreed && len(s.Differences) < mostExamples {
		s.Differences = append(s.Differences, f)
	}
	if !f.Outcome.Paired() {
		return
	}
	if t.pairs() == 1 {
		t.LeastSeconds, t.MostSeconds = f.Seconds, f.Seconds
	}
	t.LeastSeconds, t.MostSeconds = min(t.LeastSeconds, f.Seconds), max(t.MostSeconds, f.Seconds)
	t.MeanSeconds += (f.Seconds - t.MeanSeconds) / float64(t.pairs())
}

// Conclude counts what only one side has done so far as a difference. Call it once, at the end.
func (s *Shadow) Conclude(now time.Time) *Summary {
	c := &s.comparison
	for _, open := range c.open {
		c.summary.Undecided += len(open)
	}
	for f := range c.overdue(now) {
		c.summary.add(f)
		c.summary.Undecided--
	}
	return &c.summary
}

// Tables tells it to people.
func (s *Summary) Tables(bool) []table.Table {
	var counts, differences table.Table
	agreed, all := 0, 0
	counts.Add("DECISION", "AGREED", "EARLIER", "LATER", "ONLY OURS", "ONLY REAL", "OURS - REAL")
	for _, t := range s.Decisions {
		row := []string{string(t.Decision)}
		for _, outcome := range Outcomes {
			row, all = append(row, strconv.Itoa(t.Outcomes[outcome])), all+t.Outcomes[outcome]
		}
		span := ""
		if agreed += t.Outcomes[Agreed]; t.pairs() > 0 {
			span = fmt.Sprintf("%+.1fs to %+.1fs", t.LeastSeconds, t.MostSeconds)
		}
		counts.Add(append(row, span)...)
	}
	if all+s.Undecided == 0 {
		return []table.Table{{{"Dry run: nothing was done, by us or by anybody else, so there is nothing to compare."}}}
	}
	head := fmt.Sprintf("Dry run: %d of %d decisions agree, within %gs, with what really happened.", agreed, all, s.ToleranceSeconds)
	if s.Undecided > 0 {
		head += fmt.Sprintf(" %d more were too recent to compare.", s.Undecided)
	}
	if len(s.Differences) > 0 {
		differences.Add("DIFFERENCE", "NODE", "ABOUT", "HOW")
	}
	for _, f := range s.Differences {
		how := map[Outcome]string{OnlyOurs: "only ours", OnlyReal: "only real"}[f.Outcome]
		differences.Add(string(f.Decision), f.Node, f.Subject, cmp.Or(how, fmt.Sprintf("we were %.1fs %s", math.Abs(f.Seconds), f.Outcome)))
	}
	return []table.Table{{{head}}, counts, differences}
}
