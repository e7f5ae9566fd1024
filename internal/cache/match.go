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
func (n *NodeInfo) Excluded() bool {
	return n.Object.Excluded || n.Settings.ExcludeDisruption || n.Pause != nil
}

// Nodes yields the nodes that have an Object, in any order.
func (c *Cache) Nodes() iter.Seq[*NodeInfo] {
	return func(yield func(*NodeInfo) bool) {
		for _, n := range c.nodes {
			if n.Object == nil {
				continue
			}
			if !yield(n) {
				return
			}
		}
	}
}

// SetPolicies replaces the policies, and reports whether they differ from the last. The first ones read are no
// change of any node's settings, because they were there all along.
func (c *Cache) SetPolicies(items []api.NodeLifecyclePolicy, first bool, now time.Time) bool {
	policies := records.PoliciesOf(items)
	if reflect.DeepEqual(policies, c.policies) {
		return false
	}
	c.policies = policies
	c.policySet.SetPolicies(policies)
	c.matchAll(now, first)
	return true
}

// SetPauses replaces the scoped pauses that are in force.
func (c *Cache) SetPauses(pauses []records.ScopedPause, now time.Time) {
	c.policySet.SetPauses(pauses)
	c.matchAll(now, false)
}

// matchAll goes by name, so that the same input always leads to the same order of work.
func (c *Cache) matchAll(now time.Time, first bool) {
	byName := func(a, b *NodeInfo) int { return strings.Compare(a.Name, b.Name) }
	for _, n := range slices.SortedFunc(c.Nodes(), byName) {
		changed := c.match(n, now, first)
		if changed {
			c.observer.NodeChanged(n, n.Object)
		}
	}
}

// match looks up the settings and the pause of a node, and reports whether either has changed.
func (c *Cache) match(n *NodeInfo, now time.Time, first bool) bool {
	previous := n.Match
	n.Match = c.policySet.For(n.Object)
	settingsChanged := previous.Settings != n.Settings
	if settingsChanged && !first {
		n.SettingsChanged = now
	}
	if previous.Pause != nil && n.Pause == nil {
		n.Unpaused = now
	}
	return settingsChanged || !ptr.Equal(previous.Pause, n.Pause)
}
