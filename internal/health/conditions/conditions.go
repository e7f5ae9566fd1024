// Package conditions applies the condition rules of policies.
//
// Each condition that a rule names has a timer on each node (timer.go). A rule holds once its condition has lasted,
// and the node then gets the unhealthy taint. The taint stays until every rule's condition has been healthy for a
// while. The taint on the Node is the only record of that, so a new leader needs no other. So that a faulty detector
// cannot take a whole pool out, only maxAffected of a policy's nodes get a place (pool.go).
package conditions

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Phase says why a node should have the unhealthy taint. Of the phases of its rules, a node has the highest.
type Phase uint8

// The phases.
const (
	// Clear means that the node should not have the taint.
	Clear Phase = iota
	// Recovering means that a tainted node's conditions are all healthy, but not yet for long enough.
	Recovering
	// Unresolved means that a tainted node has a condition that is Unknown, or has failed too briefly for its rule.
	Unresolved
	// Holding means that a condition has had its rule's status for long enough.
	Holding
)

// Findings are what the rules say of one node.
type Findings struct {
	Phase Phase
	// Rule is the rule that wants the node tainted; nil in the phase Clear.
	Rule *policy.Rule
	// Drain says that a rule with that action holds now.
	Drain bool
	Place Place
	// Holding has all the rules that hold now.
	Holding []*policy.Rule
	// Next is when another rule will hold if nothing changes or, in the phase Recovering, when the taint will go.
	Next kube.Alarm
	// NextRule is that other rule.
	NextRule *policy.Rule
	// NextRepair is like Next, for the rules with the action Repair alone.
	NextRepair kube.Alarm
}

// Timers are the timers of one node's conditions. The zero value has none.
type Timers struct {
	byCondition timerMap
	findings    Findings
	member      member
}

type timerMap map[kube.Condition]timer

// Findings returns the latest findings.
func (n *Timers) Findings() Findings {
	findings := n.findings
	findings.Place = n.member.place
	return findings
}

// Timing reports whether a rule acts on the node, or will if its condition lasts.
func (n *Timers) Timing() bool {
	for _, timer := range n.byCondition {
		if timer.state == failing {
			return true
		}
	}
	return n.findings.Phase != Clear
}

// Tracker judges nodes by their rules, and shares out the places of each policy.
type Tracker struct {
	monitor *reachability.Monitor
	pools   map[*policy.NodeSettings]*pool
	// unshared has the pools whose places must be given out again.
	unshared sets.Set[*pool]
}

// NewTracker returns an empty Tracker.
func NewTracker(monitor *reachability.Monitor) *Tracker {
	return &Tracker{monitor: monitor, pools: map[*policy.NodeSettings]*pool{}, unshared: sets.New[*pool]()}
}

// Update brings a node's Findings up to date. Their Place may be Undecided until Share has run.
func (t *Tracker) Update(n *Timers, node *cache.NodeInfo) {
	if n.member.pool == nil && !needsPool(node.Settings) {
		return
	}
	tainted := slices.ContainsFunc(node.Object.Taints, taints.IsUnhealthy)
	n.byCondition = t.advanceTimers(n.byCondition, node, tainted)
	n.findings = t.applyRules(node.Settings.Rules, n.byCondition, tainted)

	t.moveToPool(&n.member, node)
	t.updateClaim(&n.member, claim{wants: n.findings.Rule != nil, has: tainted})
}

// advanceTimers returns the timers of the conditions that the node's rules name now.
func (t *Tracker) advanceTimers(before timerMap, node *cache.NodeInfo, tainted bool) timerMap {
	// A taint that we find at first sight may be owed to any condition, which may have healed a moment ago.
	initial := timer{state: neverFailed}
	if tainted && len(before) == 0 {
		initial = timer{state: unknown}
	}
	after := make(timerMap, len(node.Settings.Rules))
	for _, rule := range node.Settings.Rules {
		previous, timed := before[rule.Condition]
		if !timed {
			previous = initial
		}
		after[rule.Condition] = previous.advance(observe(node.Object, rule.Condition), t.monitor.Stamp())
	}
	return after
}

func (t *Tracker) applyRules(rules []policy.Rule, timers timerMap, tainted bool) Findings {
	var findings Findings
	var untilRecovered time.Duration
	for i := range rules {
		rule := &rules[i]
		timer := timers[rule.Condition]
		lasted := t.monitor.Since(timer.since)
		phase := timer.phase(rule, lasted, tainted)
		findings.add(rule, phase)
		if timer.state == failing {
			before := findings.Next
			t.wakeAfter(&findings.Next, rule.For-lasted)
			if findings.Next != before {
				findings.NextRule = rule
			}
		}
		if timer.state == failing && rule.Repair {
			t.wakeAfter(&findings.NextRepair, rule.For-lasted)
		}
		if phase == Recovering {
			untilRecovered = max(untilRecovered, rule.Recovery()-lasted)
		}
	}
	if findings.Phase == Recovering {
		t.wakeAfter(&findings.Next, untilRecovered)
	}
	return findings
}

// wakeAfter sets no alarm while the API server is out of reach, because the timers then stand still.
func (t *Tracker) wakeAfter(alarm *kube.Alarm, wait time.Duration) {
	if !t.monitor.Blind() {
		now := t.monitor.Now()
		alarm.Set(now, now.Add(wait))
	}
}

// add takes in the phase of one rule. Among rules that hold, the one with the gravest action is named.
func (f *Findings) add(rule *policy.Rule, phase Phase) {
	if phase > f.Phase {
		f.Phase = phase
		f.Rule = rule
	}
	if phase != Holding {
		return
	}
	if gravity(rule) >= gravity(f.Rule) {
		f.Rule = rule
	}
	f.Holding = append(f.Holding, rule)
	f.Drain = f.Drain || rule.Drain
}

func gravity(rule *policy.Rule) int {
	switch {
	case rule.Fence || rule.Repair:
		return 2
	case rule.Drain:
		return 1
	}
	return 0
}
