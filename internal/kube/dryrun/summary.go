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

// mostExamples is how many differences a Summary lists.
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
		tally := Tally{Decision: decision, Outcomes: map[Outcome]int{}}
		for _, outcome := range Outcomes {
			tally.Outcomes[outcome] = 0
		}
		s.Decisions = append(s.Decisions, tally)
	}
	return s
}

func (s *Summary) add(f Finding) {
	s.Decisions[slices.Index(Decisions, f.Decision)].add(f)
	if f.Outcome != Agreed && len(s.Differences) < mostExamples {
		s.Differences = append(s.Differences, f)
	}
}

func (t *Tally) add(f Finding) {
	t.Outcomes[f.Outcome]++
	if !f.Outcome.Paired() {
		return
	}
	if t.pairs() == 1 {
		t.LeastSeconds = f.Seconds
		t.MostSeconds = f.Seconds
	}
	t.LeastSeconds = min(t.LeastSeconds, f.Seconds)
	t.MostSeconds = max(t.MostSeconds, f.Seconds)
	t.MeanSeconds += (f.Seconds - t.MeanSeconds) / float64(t.pairs())
}

// pairs counts the decisions that both sides made.
func (t *Tally) pairs() int {
	return t.Outcomes[Agreed] + t.Outcomes[Earlier] + t.Outcomes[Later]
}

// Conclude counts what only one side has done so far as a difference. Call it once, at the end.
func (s *Shadow) Conclude(now time.Time) *Summary {
	c := s.comparison
	open := c.allOpen()
	slices.SortFunc(open, func(a, b openDecision) int {
		return cmp.Or(cmp.Compare(a.node, b.node), a.at.Compare(b.at), cmp.Compare(a.what, b.what))
	})
	for _, d := range open {
		if c.isOverdue(d, now) {
			c.summary.add(d.unmatched())
		} else {
			c.summary.Undecided++
		}
	}
	return &c.summary
}

// Tables returns the summary for people. It has no wide form.
func (s *Summary) Tables(bool) []table.Table {
	agreed, compared := s.totals()
	if compared == 0 && s.Undecided == 0 {
		return []table.Table{{{"Dry run: nothing was done, by us or by anybody else, so there is nothing to compare."}}}
	}
	headline := fmt.Sprintf("Dry run: %d of %d decisions agree, within %gs, with what really happened.",
		agreed, compared, s.ToleranceSeconds)
	if s.Undecided > 0 {
		headline += fmt.Sprintf(" %d more were too recent to compare.", s.Undecided)
	}
	return []table.Table{{{headline}}, s.countsTable(), s.differencesTable()}
}

func (s *Summary) totals() (agreed, compared int) {
	for _, tally := range s.Decisions {
		agreed += tally.Outcomes[Agreed]
		for _, count := range tally.Outcomes {
			compared += count
		}
	}
	return agreed, compared
}

func (s *Summary) countsTable() table.Table {
	var counts table.Table
	counts.Add("DECISION", "AGREED", "EARLIER", "LATER", "ONLY OURS", "ONLY REAL", "OURS - REAL")
	for _, tally := range s.Decisions {
		row := []string{string(tally.Decision)}
		for _, outcome := range Outcomes {
			row = append(row, strconv.Itoa(tally.Outcomes[outcome]))
		}
		delays := ""
		if tally.pairs() > 0 {
			delays = fmt.Sprintf("%+.1fs to %+.1fs", tally.LeastSeconds, tally.MostSeconds)
		}
		counts.Add(append(row, delays)...)
	}
	return counts
}

func (s *Summary) differencesTable() table.Table {
	if len(s.Differences) == 0 {
		return nil
	}
	var differences table.Table
	differences.Add("DIFFERENCE", "NODE", "ABOUT", "HOW")
	for _, f := range s.Differences {
		differences.Add(string(f.Decision), f.Node, f.Subject, f.how())
	}
	return differences
}

// how says in words how the two sides differ.
func (f Finding) how() string {
	switch f.Outcome {
	case OnlyOurs:
		return "only ours"
	case OnlyReal:
		return "only real"
	default:
		return fmt.Sprintf("we were %.1fs %s", math.Abs(f.Seconds), f.Outcome)
	}
}
