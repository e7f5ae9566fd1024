package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func (s settings) drains() bool { return s.rule != nil && s.rule.Drain }

func (s settings) ruleMatches(node nodeState) bool {
	return s.rule != nil && node.condition(s.rule.Type).Status == corev1.ConditionTrue
}

func (o *Observer) checkUnhealthyTaint(node nodeState, history *nodeHistory) {
	o.actions[UnhealthyTaintSet]++
	all := o.settingsOf(node.Name)
	switch {
	case !all.maybe(func(s settings) bool { return s.ruleMatches(node) && o.longestMatch(s, history) >= s.rule.For }):
		o.violate(WronglyUnhealthy, "node %s has no condition that has lasted as long as a rule asks", node.Name)
	case !all.maybe(func(s settings) bool { return s.rule != nil && o.affected(s.policy) < s.rule.MaxAffected }):
		o.violate(TooManyAffected, "node %s makes %d under policy %s", node.Name, o.affected(all[0].policy)+1, all[0].policy)
	}
}

// longestMatch overlooks the breaks in a condition that the controller may have missed.
func (o *Observer) longestMatch(s settings, history *nodeHistory) time.Duration {
	recent := history.statesSince(o.knownUntil(NodeFeed))
	first := slices.IndexFunc(recent, s.ruleMatches)
	if first < 0 {
		return 0
	}
	for first += len(history.states) - len(recent); s.ruleMatches(history.states[first-1]); {
		first--
	}
	return o.now.latest.Sub(history.states[first].from.earliest)
}

// affected counts the nodes that have the unhealthy taint and surely follow a policy.
func (o *Observer) affected(policy string) (count int) {
	for name, history := range o.nodes {
		if history.current().hasUnhealthyTaint() && o.settingsOf(name).surely(func(s settings) bool { return s.policy == policy }) {
			count++
		}
	}
	return count
}
