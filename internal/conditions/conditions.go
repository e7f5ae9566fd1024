// Package conditions applies the condition rules of policies: it times each node's
// conditions, and keeps a faulty detector from taking a whole pool out.
package conditions

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/inventory"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sight"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

// Place says whether a node is among the few that rules and power-off may affect.
type Place uint8

// The places.
const (
	Undecided Place = iota
	Placed
	Waiting
)

// Verdict is what the rules say of one node.
type Verdict struct {
	// Rule is one that holds, if any does; Drain and Fence say that one with that action has lasted long enough.
	Rule         *policy.Rule
	Drain, Fence bool
	Place        Place
	// Next is when another rule will hold, if its condition lasts.
	Next cluster.Alarm
}

// Node is the timing of one node's conditions. The zero value has none.
type Node struct {
	verdict Verdict
	timed   map[cluster.Condition]timing
	// What its pool knows of it.
	name string
	pool *pool
	// stake is that of its rules and its power-off together.
	stake, byRule, byPower stake
	since                  time.Time
}

// stake says whether a node wants one of its pool's places, and whether it has taken one.
type stake struct{ wants, has bool }

// timing is how long a condition has had its status.
type timing struct {
	since sight.Stamp
	// adopted says that another process has seen it last long enough for the taint.
	adopted bool
}

// Verdict returns the one last given.
func (n *Node) Verdict() Verdict { return n.verdict }

// pool is the nodes that follow one policy with rules or power-off.
type pool struct {
	settings *policy.Node
	size     int
	// affected has those with a stake.
	affected sets.Set[*Node]
}

// Tracker holds all pools.
type Tracker struct {
	sight *sight.Sight
	pools map[*policy.Node]*pool
	// unshared has the pools whose places must be given out again.
	unshared sets.Set[*pool]
}

// NewTracker returns an empty Tracker.
func NewTracker(s *sight.Sight) *Tracker {
	return &Tracker{sight: s, pools: map[*policy.Node]*pool{}, unshared: sets.New[*pool]()}
}

// Judge gives a node's verdict. Its Place may be Undecided until Share has run.
func (t *Tracker) Judge(n *Node, item *inventory.Node, leading bool) {
	if n.pool == nil && !hasPlaces(item.Settings) {
		return
	}
	tainted := slices.ContainsFunc(item.Object.Taints, taints.IsUnhealthy)
	t.timeConditions(n, item, tainted && (len(n.timed) == 0 || !leading))
	moved := n.pool == nil || n.pool.settings != item.Settings
	if moved {
		t.Forget(n)
		t.join(n, item)
	}
	n.byRule = stake{n.verdict.Rule != nil, tainted}
	t.restake(n, moved)
}

func hasPlaces(settings *policy.Node) bool { return len(settings.Rules) > 0 || settings.PowersOff() }

// Claim says whether a power-off wants a place for a node, and whether one keeps it out of service.
func (t *Tracker) Claim(n *Node, wants, has bool) {
	n.byPower = stake{wants, has}
	t.restake(n, false)
}

func (t *Tracker) restake(n *Node, moved bool) {
	s := stake{n.byRule.wants || n.byPower.wants, n.byRule.has || n.byPower.has}
	if n.pool == nil || !moved && s == n.stake {
		return
	}
	if s.wants != n.stake.wants {
		n.since, n.verdict.Place = t.sight.Now(), Undecided
	}
	if n.stake = s; s.wants || s.has {
		n.pool.affected.Insert(n)
	} else {
		n.pool.affected.Delete(n)
	}
	t.unshared.Insert(n.pool)
}

func (t *Tracker) timeConditions(n *Node, item *inventory.Node, adopt bool) {
	now, before := t.sight.Now(), n.timed
	n.timed, n.verdict = nil, Verdict{Place: n.verdict.Place}
	// Once a rule holds by our own clock, the taint is explained, and vouches for no other condition.
	explained := slices.ContainsFunc(item.Settings.Rules, func(rule policy.Rule) bool {
		timed, known := before[rule.Condition]
		return known && item.Object.Has(rule.Condition) && t.sight.Since(timed.since) >= rule.For
	})
	for i, rule := range item.Settings.Rules {
		if !item.Object.Has(rule.Condition) {
			continue
		}
		timed, known := before[rule.Condition]
		if !known {
			timed.since = t.sight.Stamp()
		}
		if timed.adopted = (timed.adopted || adopt) && !explained; n.timed == nil {
			n.timed = map[cluster.Condition]timing{}
		}
		n.timed[rule.Condition] = timed
		left := rule.For - t.sight.Since(timed.since)
		if left <= 0 && !n.verdict.Drain && !n.verdict.Fence || left <= 0 && rule.Fence || timed.adopted && n.verdict.Rule == nil {
			n.verdict.Rule = &item.Settings.Rules[i]
		}
		n.verdict.Drain, n.verdict.Fence = n.verdict.Drain || rule.Drain && left <= 0, n.verdict.Fence || rule.Fence && left <= 0
		if !t.sight.Blind() {
			n.verdict.Next.Set(now, now.Add(left))
		}
	}
}

// Timing reports whether any of a node's conditions matches a rule.
func (n *Node) Timing() bool { return len(n.timed) > 0 }

func (t *Tracker) join(n *Node, item *inventory.Node) {
	if !hasPlaces(item.Settings) {
		return
	}
	if n.name, n.pool = item.Name, t.pools[item.Settings]; n.pool == nil {
		n.pool = &pool{settings: item.Settings, affected: sets.New[*Node]()}
		t.pools[item.Settings] = n.pool
	}
	n.pool.size++
}

// Forget takes a node out of its pool.
func (t *Tracker) Forget(n *Node) {
	if p := n.pool; p != nil {
		p.affected.Delete(n)
		t.unshared.Insert(p)
		if p.size--; p.size == 0 {
			delete(t.pools, p.settings)
		}
	}
	n.pool, n.verdict.Place = nil, Undecided
}

// Share gives each pool's places to the nodes that have the taint, then to those that
// have waited longest. It returns the nodes whose Place has changed.
func (t *Tracker) Share() (changed []string) {
	for p := range t.unshared {
		queue := slices.SortedFunc(maps.Keys(p.affected), func(a, b *Node) int {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.since.Compare(b.since), cmp.Compare(a.name, b.name))
		})
		most := p.settings.MostAffected(p.size)
		for i, n := range queue {
			place := Waiting
			if i < most {
				place = Placed
			}
			if place != n.verdict.Place {
				n.verdict.Place, changed = place, append(changed, n.name)
			}
		}
	}
	clear(t.unshared)
	slices.Sort(changed)
	return changed
}

// rank has a node whose taint is about to come off keep its place until then, but take none from a tainted one.
func (n *Node) rank() int {
	switch {
	case n.stake.has && n.stake.wants:
		return 0
	case n.stake.has:
		return 1
	}
	return 2
}
