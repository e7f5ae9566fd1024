package cache

import (
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// Excluded reports whether a node is left out of the disruption checks. A paused one is expected to be down.
func (n *NodeInfo) Excluded() bool { return n.Object.Excluded || n.Settings.Excluded || n.Pause != nil }

// Nodes yields those that have an Object, in any order.
func (inv *Cache) Nodes() iter.Seq[*NodeInfo] {
	return func(yield func(*NodeInfo) bool) {
		for _, n := range inv.nodes {
			if n.Object != nil && !yield(n) {
				return
			}
		}
	}
}

// SetPolicies reports whether they differ from the last. The first ones read change nothing: they were there all along.
func (inv *Cache) SetPolicies(items []api.NodeLifecyclePolicy, first bool, now time.Time) bool {
	policies := records.PoliciesOf(items)
	if reflect.DeepEqual(policies, inv.policies) {
		return false
	}
	inv.policies = policies
	inv.policySet.SetPolicies(policies)
	inv.matchAll(now, first)
	return true
}

// SetPauses replaces the scoped pauses that are in force.
func (inv *Cache) SetPauses(pauses []records.ScopedPause, now time.Time) {
	inv.policySet.SetPauses(pauses)
	inv.matchAll(now, false)
}

func (inv *Cache) matchAll(now time.Time, first bool) {
	for _, n := range slices.SortedFunc(inv.Nodes(), func(a, b *NodeInfo) int { return strings.Compare(a.Name, b.Name) }) {
		if inv.match(n, now, first) {
			inv.observer.NodeChanged(n, n.Object)
		}
	}
}

// match looks up what applies to a node, and reports whether that has changed.
func (inv *Cache) match(n *NodeInfo, now time.Time, first bool) bool {
	was := n.Match
	n.Match = inv.policySet.For(n.Object)
	if !first && was.Settings != n.Settings {
		n.SettingsChanged = now
	}
	if was.Pause != nil && n.Pause == nil {
		n.Unpaused = now
	}
	return was.Settings != n.Settings || !ptr.Equal(was.Pause, n.Pause)
}
