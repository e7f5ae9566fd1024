package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// settings are a node's policy laid over the Rules.
type settings struct {
	// policy is empty for a node that follows none.
	policy string
	// queue is the policy in whose own queue the node waits for its taint, or empty for the zone's queue.
	queue string

	grace              time.Duration
	podEvictionTimeout time.Duration
	budgetWait         time.Duration
	rate               float64
	keepPodsReady      bool
	excluded           bool
	rule               *ConditionRule
	fencing            FencingMode
	reboots            int
}

func (r Rules) under(p Policy) settings {
	s := settings{
		policy:             p.Name,
		grace:              r.Grace,
		podEvictionTimeout: ptr.Deref(p.PodEvictionTimeout, r.PodEvictionTimeout),
		budgetWait:         ptr.Deref(p.BudgetWait, r.BudgetWait),
		rate:               r.EvictionRate,
		keepPodsReady:      p.KeepPodsReady,
		excluded:           p.ExcludeDisruption,
		rule:               p.Rule,
		fencing:            p.Fencing,
		reboots:            p.Reboots,
	}
	if p.Grace != 0 {
		s.grace = p.Grace
	}
	if p.EvictionRate != 0 {
		s.rate = p.EvictionRate
		s.queue = p.Name
	}
	return s
}

func (r Rules) withoutPolicy() settings { return r.under(Policy{}) }

func (s settings) keepsPodsReady() bool { return s.keepPodsReady }

func (s settings) isExcluded() bool { return s.excluded }

func (s settings) fences() bool { return s.fencing != "" }

func (s settings) powersOff() bool { return s.fencing == PowerOff }

func (s settings) drains() bool { return s.rule != nil && s.rule.Drain || s.repairs() }

func (s settings) ruleMatches(node nodeState) bool {
	return s.rule != nil && node.condition(s.rule.Type).Status == corev1.ConditionTrue
}

// spacing is the least time between two NoExecute taints from one queue.
func (s settings) spacing() time.Duration { return time.Duration(float64(time.Second) / s.rate) }

// possibleSettings are all the settings that the controller may have used for a node. There is at least one.
type possibleSettings []settings

// settingsOf pairs each version of a node's labels with each set of policies, since the two arrive apart.
func (o *Observer) settingsOf(name string) possibleSettings {
	var candidates possibleSettings
	versions := o.versionsInUse(name)
	for _, set := range o.policiesSince(o.knownUntil(PolicyFeed)) {
		for _, node := range versions {
			s := o.rules.under(set.of(node))
			if !slices.Contains(candidates, s) {
				candidates = append(candidates, s)
			}
		}
	}
	return candidates
}

// settledSettings are those of a node once every change has been applied.
func (o *Observer) settledSettings(node nodeState) settings {
	latest := o.policies[len(o.policies)-1]
	return o.rules.under(latest.of(node))
}

func (p possibleSettings) maybe(holds func(settings) bool) bool { return slices.ContainsFunc(p, holds) }

func (p possibleSettings) surely(holds func(settings) bool) bool { return every(p, holds) }

func (p possibleSettings) shortest(durationOf func(settings) time.Duration) time.Duration {
	shortest := durationOf(p[0])
	for _, s := range p[1:] {
		shortest = min(shortest, durationOf(s))
	}
	return shortest
}

func (p possibleSettings) shortestGrace() time.Duration {
	return p.shortest(func(s settings) time.Duration { return s.grace })
}

func (p possibleSettings) shortestBudgetWait() time.Duration {
	return p.shortest(func(s settings) time.Duration { return s.budgetWait })
}

func every[T any](items []T, holds func(T) bool) bool {
	for _, item := range items {
		if !holds(item) {
			return false
		}
	}
	return true
}
