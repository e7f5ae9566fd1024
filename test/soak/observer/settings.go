package observer

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// settings are a node's policy laid over the Rules.
type settings struct {
	// policy is empty for a node that follows none, and queue for one in its zone's own.
	policy, queue                         string
	grace, podEvictionTimeout, budgetWait time.Duration
	rate                                  float64
	keepPodsReady, excluded               bool
	rule                                  *ConditionRule
	fencing                               FencingMode
}

func (r Rules) under(p Policy) settings {
	s := settings{
		policy:             p.Name,
		grace:              cmp.Or(p.Grace, r.Grace),
		podEvictionTimeout: ptr.Deref(p.PodEvictionTimeout, r.PodEvictionTimeout),
		budgetWait:         ptr.Deref(p.BudgetWait, r.BudgetWait),
		rate:               cmp.Or(p.EvictionRate, r.EvictionRate),
		keepPodsReady:      p.KeepPodsReady,
		excluded:           p.ExcludeDisruption,
		rule:               p.Rule,
		fencing:            p.Fencing,
	}
	if p.EvictionRate != 0 {
		s.queue = p.Name
	}
	return s
}

func (r Rules) withoutPolicy() settings { return r.under(Policy{}) }

// possible is every settings that a node may have had. It is never empty.
type possible []settings

// settingsOf pairs any version of the labels with any of the policies, since the two arrive apart.
func (o *Observer) settingsOf(name string) (all possible) {
	versions := o.versionsInMind(name)
	for _, set := range o.policiesSince(o.knownUntil(PolicyFeed)) {
		for _, node := range versions {
			if s := o.rules.under(set.of(node)); !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}

// settledSettings are those of a node once every change has been applied.
func (o *Observer) settledSettings(node nodeState) settings {
	return o.rules.under(o.policies[len(o.policies)-1].of(node))
}

func (p possible) maybe(holds func(settings) bool) bool { return slices.ContainsFunc(p, holds) }

func (p possible) surely(holds func(settings) bool) bool { return every(p, holds) }

func (p possible) shortest(of func(settings) time.Duration) time.Duration {
	return of(slices.MinFunc(p, func(a, b settings) int { return cmp.Compare(of(a), of(b)) }))
}

func (s settings) keepsPodsReady() bool { return s.keepPodsReady }

func (s settings) isExcluded() bool { return s.excluded }

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
