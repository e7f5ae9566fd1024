package policy

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Set finds the settings and the scoped pause that apply to a node.
//
// An invalid policy keeps its rank and its nodes, which are held until it is corrected. If its selector is the
// mistake, it may have meant any node, and so selects all. Nothing is remembered of earlier versions, so every
// process comes to the same answer whenever it started.
type Set struct {
	flags    records.Settings
	defaults *NodeSettings
	// policies are in the order of their rank: by priority, and then by name.
	policies []resolvedPolicy
	pauses   []resolvedPause
}

type resolvedPolicy struct {
	records.Policy
	selector labels.Selector
	settings *NodeSettings
}

type resolvedPause struct {
	records.ScopedPause
	selector labels.Selector
}

// Match is what applies to one node.
type Match struct {
	Settings *NodeSettings
	// Outranked names the other policies that select the node.
	Outranked []string
	// Pause is the scoped pause that covers the node longest, or nil.
	Pause *records.ScopedPause
}

// NewSet returns a Set without policies, in which the flags rule.
func NewSet(flags records.Settings) *Set {
	return &Set{flags: flags, defaults: fromFlags(flags)}
}

// SetPolicies replaces the policies.
func (s *Set) SetPolicies(policies []records.Policy) {
	var resolved []resolvedPolicy
	for _, p := range policies {
		resolved = append(resolved, s.resolve(p))
	}
	slices.SortFunc(resolved, func(a, b resolvedPolicy) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
	})
	s.policies = resolved
}

func (s *Set) resolve(p records.Policy) resolvedPolicy {
	selector, err := p.Spec.Selector()
	if err != nil {
		selector = labels.Everything()
	}
	settings := fromPolicy(s.flags, p)
	// Equal settings keep their address, by which a node's settings are seen to be unchanged.
	if previous := s.settingsOf(p.Name); reflect.DeepEqual(previous, settings) {
		settings = previous
	}
	return resolvedPolicy{Policy: p, selector: selector, settings: settings}
}

// settingsOf returns nil if there is no policy of that name.
func (s *Set) settingsOf(name string) *NodeSettings {
	for i := range s.policies {
		if s.policies[i].Name == name {
			return s.policies[i].settings
		}
	}
	return nil
}

// Of returns the settings of a policy in the Set, and its mistake if it is invalid.
func (s *Set) Of(name string) (*NodeSettings, error) {
	settings := s.settingsOf(name)
	if settings.Invalid != "" {
		return settings, errors.New(settings.Invalid)
	}
	return settings, nil
}

// Policies returns all policies in the order of their rank, invalid ones too.
func (s *Set) Policies() []records.Policy {
	var policies []records.Policy
	for _, p := range s.policies {
		policies = append(policies, p.Policy)
	}
	return policies
}

// Problems returns a warning for each invalid policy.
func (s *Set) Problems() []string {
	var problems []string
	for _, p := range s.policies {
		if mistake := p.settings.Invalid; mistake != "" {
			problems = append(problems,
				fmt.Sprintf("policy %s is invalid, so no pod is evicted from the nodes that it may select: %s",
					p.Name, mistake))
		}
	}
	return problems
}

// ShortestGrace returns the shortest grace period that any node may have.
func (s *Set) ShortestGrace() time.Duration {
	shortest := s.defaults.GracePeriod
	for _, p := range s.policies {
		shortest = min(shortest, p.settings.GracePeriod)
	}
	return shortest
}

// SetPauses replaces the scoped pauses. The caller leaves out those that have ended.
func (s *Set) SetPauses(pauses []records.ScopedPause) {
	s.pauses = nil
	for _, p := range pauses {
		selector, err := labels.Parse(p.Selector)
		if p.Selector == "" || err != nil {
			selector = labels.Nothing()
		}
		s.pauses = append(s.pauses, resolvedPause{ScopedPause: p, selector: selector})
	}
}

// For returns what applies to a node.
func (s *Set) For(node *kube.Node) Match {
	match := Match{Settings: s.defaults}
	if len(s.policies) == 0 && len(s.pauses) == 0 {
		return match
	}
	nodeLabels := node.Labels.Set()
	for i := range s.policies {
		p := &s.policies[i]
		if !p.selector.Matches(nodeLabels) {
			continue
		}
		if match.Settings == s.defaults {
			match.Settings = p.settings
		} else {
			match.Outranked = append(match.Outranked, p.Name)
		}
	}
	match.Pause = s.longestPause(node.Name, nodeLabels)
	return match
}

func (s *Set) longestPause(node string, nodeLabels labels.Labels) *records.ScopedPause {
	var longest *records.ScopedPause
	for i := range s.pauses {
		p := &s.pauses[i]
		covers := p.Node == node || p.selector.Matches(nodeLabels)
		if covers && (longest == nil || p.Until.After(longest.Until)) {
			longest = &p.ScopedPause
		}
	}
	return longest
}
