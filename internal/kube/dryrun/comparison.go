package dryrun

import (
	"iter"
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

// side is who did something, as the Outcome if the other never does.
type side = Outcome

const ours, others = OnlyOurs, OnlyReal

// subject is one decision about one node. what is a pod or a taint, if it concerns one.
type subject struct {
	decision   Decision
	node, what string
}

type deed struct {
	by side
	at time.Time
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

// mostLater is less than the tolerance: polling can make the other side late, but never early.
const mostLater = 2 * time.Second

// comparison pairs our decisions with another controller's.
type comparison struct {
	// tolerance is how far apart the two may be and still agree.
	tolerance time.Duration
	found     func(Finding)
	// open has, by node, what one side has done and the other may yet.
	open    map[string]map[subject]deed
	summary Summary
}

func (c *comparison) awaits(s subject) bool {
	_, open := c.open[s.node][s]
	return open
}

func (c *comparison) note(by side, s subject, at time.Time) {
	first, open := c.open[s.node][s]
	if open && first.by != by {
		f, later := Finding{Decision: s.decision, Outcome: Agreed, Node: s.node, Subject: s.what}, at.Sub(first.at)
		if by == others {
			later = -later
		}
		if f.Seconds = later.Round(time.Millisecond).Seconds(); later > min(c.tolerance, mostLater) {
			f.Outcome = Later
		} else if -later > c.tolerance {
			f.Outcome = Earlier
		}
		c.close(s, f)
		return
	}
	if open {
		c.close(s, alone(s, first))
	}
	if c.open[s.node] == nil {
		c.open[s.node] = map[subject]deed{}
	}
	c.open[s.node][s] = deed{by, at}
}

func alone(s subject, d deed) Finding {
	return Finding{Decision: s.decision, Outcome: d.by, Node: s.node, Subject: s.what}
}

func (c *comparison) close(s subject, f Finding) {
	if delete(c.open[s.node], s); len(c.open[s.node]) == 0 {
		delete(c.open, s.node)
	}
	c.summary.add(f)
	c.found(f)
}

// settle gives up on the other side for a node whose trouble is over. An eviction may still follow a taint that stands.
func (c *comparison) settle(node string, tainted bool, now time.Time) {
	for s, d := range c.open[node] {
		if now.Sub(d.at) > c.tolerance && (s.decision != EvictPod || !tainted) {
			c.close(s, alone(s, d))
		}
	}
}

// Unmatched counts what one side has done, and the other not so far although it has had the time.
func (s *Shadow) Unmatched(now time.Time) map[Decision]map[Outcome]int {
	counts := map[Decision]map[Outcome]int{}
	for f := range s.comparison.overdue(now) {
		if counts[f.Decision] == nil {
			counts[f.Decision] = map[Outcome]int{}
		}
		counts[f.Decision][f.Outcome]++
	}
	return counts
}

func (c *comparison) overdue(now time.Time) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		for _, node := range slices.Sorted(maps.Keys(c.open)) {
			for s, d := range c.open[node] {
				if now.Sub(d.at) > c.tolerance && !yield(alone(s, d)) {
					return
				}
			}
		}
	}
}
