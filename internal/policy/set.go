package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Set finds the settings and the scoped pause that apply to a node.
type Set struct {
	flags    records.Settings
	defaults *NodeSettings
	// entries are in the order of their claim to a node.
	entries []*entry
	pauses  []pause
}

// entry is one policy.
type entry struct {
	// inForce is the latest version that could be used.
	inForce  records.Policy
	settings *NodeSettings
	selector labels.Selector
	// invalid says why the present version is not in force.
	invalid error
}

type pause struct {
	records.ScopedPause
	selector labels.Selector
}

// Match is what applies to one node.
type Match struct {
	Settings *NodeSettings
	// Outranked has the policies that select it too.
	Outranked []string
	// Pause is the scoped pause that covers it longest, or nil.
	Pause *records.ScopedPause
}

// NewSet returns a Book in which the flags rule.
func NewSet(flags records.Settings) *Set {
	return &Set{flags: flags, defaults: new(fromFlags(flags))}
}

// SetPolicies replaces the policies. Of one that cannot be used the last good version stands, if there was one.
func (b *Set) SetPolicies(policies []records.Policy) {
	var entries []*entry
	for _, p := range policies {
		e := cmp.Or(b.entry(p.Name), &entry{inForce: records.Policy{Name: p.Name}, selector: labels.Nothing()})
		settings, selector, err := compile(b.flags, p.Name, p.Spec)
		if e.invalid = err; err == nil {
			e.inForce, e.selector = p, selector
			// Equal settings keep their address, by which a node's are seen to be unchanged.
			if !reflect.DeepEqual(settings, e.settings) {
				e.settings = settings
			}
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(b.inForce.Spec.Priority, a.inForce.Spec.Priority), cmp.Compare(a.inForce.Name, b.inForce.Name))
	})
	b.entries = entries
}

func (b *Set) entry(name string) *entry {
	if i := slices.IndexFunc(b.entries, func(e *entry) bool { return e.inForce.Name == name }); i >= 0 {
		return b.entries[i]
	}
	return nil
}

// Policies returns those in force, the one with the first claim first.
func (b *Set) Policies() (policies []records.Policy) {
	for _, e := range b.entries {
		if e.settings != nil {
			policies = append(policies, e.inForce)
		}
	}
	return policies
}

// Problems names the policies whose present version is not in force.
func (b *Set) Problems() (problems []string) {
	for _, e := range b.entries {
		if e.invalid != nil {
			problems = append(problems, fmt.Sprintf("policy %s is invalid, and not in force as written: %.*v", e.inForce.Name, records.LongestReason, e.invalid))
		}
	}
	return problems
}

// Of returns a policy's settings, or why its present version is not in force.
func (b *Set) Of(name string) (*NodeSettings, error) {
	e := b.entry(name)
	return e.settings, e.invalid
}

// ShortestGrace returns the shortest grace period that any node may have.
func (b *Set) ShortestGrace() time.Duration {
	shortest := b.defaults.GracePeriod
	for _, e := range b.entries {
		shortest = min(shortest, cmp.Or(e.settings, b.defaults).GracePeriod)
	}
	return shortest
}

// WaitsForBudgets reports whether any node's pods may be given time by a disruption budget.
func (b *Set) WaitsForBudgets() bool {
	return b.defaults.BudgetWait > 0 || slices.ContainsFunc(b.entries, func(e *entry) bool { return e.settings != nil && e.settings.BudgetWait > 0 })
}

// SetPauses replaces the scoped pauses. The caller leaves out those that have ended.
func (b *Set) SetPauses(pauses []records.ScopedPause) {
	b.pauses = nil
	for _, p := range pauses {
		selector, err := labels.Parse(p.Selector)
		if p.Selector == "" || err != nil {
			selector = labels.Nothing()
		}
		b.pauses = append(b.pauses, pause{p, selector})
	}
}

// For returns what applies to a node.
func (b *Set) For(node *kube.Node) Match {
	match := Match{Settings: b.defaults}
	if len(b.entries)+len(b.pauses) == 0 {
		return match
	}
	set := node.Labels.Set()
	for _, e := range b.entries {
		switch {
		case !e.selector.Matches(set):
		case match.Settings == b.defaults:
			match.Settings = e.settings
		default:
			match.Outranked = append(match.Outranked, e.inForce.Name)
		}
	}
	for i := range b.pauses {
		if p := &b.pauses[i]; (p.Node == node.Name || p.selector.Matches(set)) && (match.Pause == nil || p.Until.After(match.Pause.Until)) {
			match.Pause = &p.ScopedPause
		}
	}
	return match
}
