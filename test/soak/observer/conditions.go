package observer

import (
	"slices"
	"time"
)

// longestRecovery is the most that a condition must stay healthy before the unhealthy taint comes off.
const longestRecovery = 5 * time.Minute

// checkUnhealthyTaint judges the arrival of the unhealthy taint.
func (o *Observer) checkUnhealthyTaint(node nodeState, history *nodeHistory) {
	o.actions[UnhealthyTaintSet]++
	// A repair takes the taint off to let DaemonSets in, and puts it back whatever the condition says.
	if o.mayBeUnderRepair(node.Name) {
		return
	}
	candidates := o.settingsOf(node.Name)
	ruleIsDue := func(s settings) bool {
		return s.ruleMatches(node) && o.longestSpell(history, s.ruleMatches) >= s.rule.For
	}
	hasRoom := func(s settings) bool {
		return s.rule != nil && o.countAffected(s.policy) < s.rule.MaxAffected
	}
	if !candidates.maybe(ruleIsDue) {
		o.violate(WronglyUnhealthy, "node %s has no condition that has lasted as long as a rule asks", node.Name)
		return
	}
	if !candidates.maybe(hasRoom) {
		policy := candidates[0].policy
		o.violate(TooManyAffected, "node %s makes %d under policy %s", node.Name, o.countAffected(policy)+1, policy)
	}
}

// checkRecovery judges the removal of the unhealthy taint. The taint goes with its rule,
// or once the condition has been healthy for as long as the rule asks.
func (o *Observer) checkRecovery(name string, history *nodeHistory) {
	recovered := func(s settings) bool {
		if s.rule == nil {
			return true
		}
		healthy := func(node nodeState) bool { return node.exists() && !s.ruleMatches(node) }
		return o.longestSpell(history, healthy) >= min(s.rule.For, longestRecovery)
	}
	if !o.settingsOf(name).maybe(recovered) && !o.mayBeUnderRepair(name) {
		o.violate(RecoveredEarly, "node %s has not been healthy for as long as its rule asks", name)
	}
}

// longestSpell returns for how long the controller may believe that something has been true of a node.
// It overlooks the breaks that the controller may have missed. holds must be false of an absent node.
func (o *Observer) longestSpell(history *nodeHistory, holds func(nodeState) bool) time.Duration {
	recent := history.statesSince(o.knownUntil(NodeFeed))
	firstRecent := slices.IndexFunc(recent, holds)
	if firstRecent < 0 {
		return 0
	}
	first := len(history.states) - len(recent) + firstRecent
	for holds(history.states[first-1]) {
		first--
	}
	return o.now.latest.Sub(history.states[first].from.earliest)
}

// countAffected counts the nodes that have the unhealthy taint and surely follow a policy.
func (o *Observer) countAffected(policy string) int {
	follows := func(s settings) bool { return s.policy == policy }
	count := 0
	for name, history := range o.nodes {
		if history.current().hasUnhealthyTaint() && o.settingsOf(name).surely(follows) {
			count++
		}
	}
	return count
}
