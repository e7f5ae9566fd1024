package dryrun

import (
	"maps"
	"slices"
	"time"
)

// Decision is a kind of thing that both we and another controller do. The values are those of a metric's label.
type Decision string

// The decisions.
const (
	MarkUnknown   Decision = "mark_unknown"
	AddNoSchedule Decision = "add_no_schedule"
	MarkPod       Decision = "mark_pod"
	AddNoExecute  Decision = "add_no_execute"
	EvictPod      Decision = "evict_pod"
	RemoveTaint   Decision = "remove_taint"
)

// Decisions lists them in the order of a node's fate.
var Decisions = []Decision{MarkUnknown, AddNoSchedule, MarkPod, AddNoExecute, EvictPod, RemoveTaint}

// Outcome says how our decision compares with what really happened.
type Outcome string

// The outcomes. The first three are of things that both did.
const (
	Agreed   Outcome = "agreed"
	Earlier  Outcome = "earlier"
	Later    Outcome = "later"
	OnlyOurs Outcome = "only_ours"
	OnlyReal Outcome = "only_real"
)

// Outcomes lists them.
var Outcomes = []Outcome{Agreed, Earlier, Later, OnlyOurs, OnlyReal}

// Paired reports whether both sides acted.
func (o Outcome) Paired() bool {
	return o != OnlyOurs && o != OnlyReal
}

// Finding is one decision, compared.
type Finding struct {
	Decision Decision `json:"decision"`
	Outcome  Outcome  `json:"outcome"`
	Node     string   `json:"node"`
	// Subject is the pod or the taint, and Seconds how much later we were; below 0 if earlier.
	Subject string  `json:"subject,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
}

// side is who made a decision: we, or the controller that really acts.
type side uint8

const (
	ours side = iota
	theirs
)

// subject is one decision about one node.
type subject struct {
	decision Decision
	node     string
	// what is the pod or the taint, if the decision concerns one.
	what string
}

func (s subject) finding(outcome Outcome) Finding {
	return Finding{Decision: s.decision, Outcome: outcome, Node: s.node, Subject: s.what}
}

// openDecision is one that one side has made, and the other may yet.
type openDecision struct {
	subject
	by side
	at time.Time
}

// unmatched returns the finding if the other side never follows.
func (d openDecision) unmatched() Finding {
	if d.by == ours {
		return d.finding(OnlyOurs)
	}
	return d.finding(OnlyReal)
}

// mostLater is how much later we may be and still agree. It is less than the tolerance,
// because polling can make the other side late, but never early.
const mostLater = 2 * time.Second

// comparison pairs our decisions with another controller's.
type comparison struct {
	// tolerance is how much earlier we may be and still agree.
	tolerance time.Duration
	found     func(Finding)
	// open has the open decisions by node.
	open    map[string]map[subject]openDecision
	summary Summary
}

func newComparison(tolerance time.Duration, found func(Finding)) *comparison {
	return &comparison{
		tolerance: tolerance,
		found:     found,
		open:      map[string]map[subject]openDecision{},
		summary:   newSummary(tolerance),
	}
}

func (c *comparison) isOpen(s subject) bool {
	_, open := c.open[s.node][s]
	return open
}

// note takes in that one side has made a decision.
func (c *comparison) note(by side, s subject, at time.Time) {
	first, open := c.open[s.node][s]
	if open && first.by != by {
		c.close(s, c.pair(first, at))
		return
	}
	if open {
		// The same side decides the same again, so the other never followed the first time.
		c.close(s, first.unmatched())
	}
	if c.open[s.node] == nil {
		c.open[s.node] = map[subject]openDecision{}
	}
	c.open[s.node][s] = openDecision{subject: s, by: by, at: at}
}

// pair returns the finding for a decision that the other side has followed.
func (c *comparison) pair(first openDecision, followedAt time.Time) Finding {
	ourDelay := followedAt.Sub(first.at)
	if first.by == ours {
		ourDelay = -ourDelay
	}
	finding := first.finding(c.outcomeOf(ourDelay))
	finding.Seconds = ourDelay.Round(time.Millisecond).Seconds()
	return finding
}

func (c *comparison) outcomeOf(ourDelay time.Duration) Outcome {
	switch {
	case ourDelay > min(c.tolerance, mostLater):
		return Later
	case ourDelay < -c.tolerance:
		return Earlier
	default:
		return Agreed
	}
}

func (c *comparison) close(s subject, finding Finding) {
	delete(c.open[s.node], s)
	if len(c.open[s.node]) == 0 {
		delete(c.open, s.node)
	}
	c.summary.add(finding)
	c.found(finding)
}

// isOverdue reports whether the other side has had the time to follow a decision.
func (c *comparison) isOverdue(d openDecision, now time.Time) bool {
	return now.Sub(d.at) > c.tolerance
}

// settle stops waiting for the other side on a node whose trouble is over.
// While the node has a NoExecute taint, an eviction may still follow.
func (c *comparison) settle(node string, tainted bool, now time.Time) {
	for s, d := range c.open[node] {
		mayStillFollow := tainted && s.decision == EvictPod
		if c.isOverdue(d, now) && !mayStillFollow {
			c.close(s, d.unmatched())
		}
	}
}

// giveUpOn stops waiting for the other side on a node that is gone.
func (c *comparison) giveUpOn(node string) {
	for s, d := range c.open[node] {
		c.close(s, d.unmatched())
	}
}

// allOpen returns the open decisions, in no order.
func (c *comparison) allOpen() []openDecision {
	var all []openDecision
	for _, ofNode := range c.open {
		all = slices.AppendSeq(all, maps.Values(ofNode))
	}
	return all
}

// Unmatched counts what one side has done, and the other not so far although it has had the time.
func (s *Shadow) Unmatched(now time.Time) map[Decision]map[Outcome]int {
	counts := map[Decision]map[Outcome]int{}
	for _, d := range s.comparison.allOpen() {
		if !s.comparison.isOverdue(d, now) {
			continue
		}
		if counts[d.decision] == nil {
			counts[d.decision] = map[Outcome]int{}
		}
		counts[d.decision][d.unmatched().Outcome]++
	}
	return counts
}
