// Package conditions applies the condition rules of policies: it times each node's
// conditions, and keeps a faulty detector from taking a whole pool out.
package conditions

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Place says whether a node is among the few that rules and power-off may affect.
type Place uint8

// The places.
const (
	Undecided Place = iota
	Placed
	Waiting
)

// Findings is what the rules say of one node.
type Findings struct {
	// Rule is one that holds, if any does; Drain and Fence say that one with that action has lasted long enough.
	Rule         *policy.Rule
	Drain, Fence bool
	Place        Place
	// Next is when another rule will hold, if its condition lasts.
	Next kube.Alarm
}

// Timers is the timing of one node's conditions. The zero value has none.
type Timers struct {
	findings Findings
	timed    map[kube.Condition]timing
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
	since reachability.Stamp
	// adopted says that another process has seen it last long enough for the taint.
	adopted bool
}

// Findings returns the one last given.
func (n *Timers) Findings() Findings { return n.findings }

// pool is the nodes that follow one policy with rules or power-off.
type pool struct {
	settings *policy.NodeSettings
	size     int
	// affected has those with a stake.
	affected sets.Set[*Timers]
}

// Tracker holds all pools.
type Tracker struct {
	monitor *reachability.Monitor
	pools   map[*policy.NodeSettings]*pool
	// unshared has the pools whose places must be given out again.
	unshared sets.Set[*pool]
}

// NewTracker returns an empty Tracker.
func NewTracker(s *reachability.Monitor) *Tracker {
	return &Tracker{monitor: s, pools: map[*policy.NodeSettings]*pool{}, unshared: sets.New[*pool]()}
}

// Judge gives a node's verdict. Its Place may be Undecided until Share has run.
func (t *Tracker) Judge(n *Timers, item *cache.NodeInfo, leading bool) {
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
	n.byRule = stake{n.findings.Rule != nil, tainted}
	t.restake(n, moved)
}

func hasPlaces(settings *policy.NodeSettings) bool {
	return len(settings.Rules) > 0 || settings.PowersOff()
}

// Claim says whether a power-off wants a place for a node, and whether one keeps it out of service.
func (t *Tracker) Claim(n *Timers, wants, has bool) {
	n.byPower = stake{wants, has}
	t.restake(n, false)
}

func (t *Tracker) restake(n *Timers, moved bool) {
	s := stake{n.byRule.wants || n.byPower.wants, n.byRule.has || n.byPower.has}
	if n.pool == nil || !moved && s == n.stake {
		return
	}
	if s.wants != n.stake.wants {
		n.since, n.findings.Place = t.monitor.Now(), Undecided
	}
	if n.stake = s; s.wants || s.has {
		n.pool.affected.Insert(n)
	} else {
		n.pool.affected.Delete(n)
	}
	t.unshared.Insert(n.pool)
}

func (t *Tracker) timeConditions(n *Timers, item *cache.NodeInfo, adopt bool) {
	now, before := t.monitor.Now(), n.timed
	n.timed, n.findings = nil, Findings{Place: n.findings.Place}
	// Once a rule holds by our own clock, the taint is explained, and vouches for no other condition.
	explained := slices.ContainsFunc(item.Settings.Rules, func(rule policy.Rule) bool {
		timed, known := before[rule.Condition]
		return known && item.Object.Has(rule.Condition) && t.monitor.Since(timed.since) >= rule.For
	})
	for i, rule := range item.Settings.Rules {
		if !item.Object.Has(rule.Condition) {
			continue
		}
		timed, known := before[rule.Condition]
		if !known {
			timed.since = t.monitor.Stamp()
		}
		if timed.adopted = (timed.adopted || adopt) && !explained; n.timed == nil {
			n.timed = map[kube.Condition]timing{}
		}
		n.timed[rule.Condition] = timed
		left := rule.For - t.monitor.Since(timed.since)
		if left <= 0 && !n.findings.Drain && !n.findings.Fence || left <= 0 && rule.Fence || timed.adopted && n.findings.Rule == nil {
			n.findings.Rule = &item.Settings.Rules[i]
		}
		n.findings.Drain, n.findings.Fence = n.findings.Drain || rule.Drain && left <= 0, n.findings.Fence || rule.Fence && left <= 0
		if !t.monitor.Blind() {
			n.findings.Next.Set(now, now.Add(left))
		}
	}
}

// Timing reports whether any of a node's conditions matches a rule.
func (n *Timers) Timing() bool { return len(n.timed) > 0 }

func (t *Tracker) join(n *Timers, item *cache.NodeInfo) {
	if !hasPlaces(item.Settings) {
		return
	}
	if n.name, n.pool = item.Name, t.pools[item.Settings]; n.pool == nil {
		n.pool = &pool{settings: item.Settings, affected: sets.New[*Timers]()}
		t.pools[item.Settings] = n.pool
	}
	n.pool.size++
}

// Forget takes a node out of its pool.
func (t *Tracker) Forget(n *Timers) {
	if p := n.pool; p != nil {
		p.affected.Delete(n)
		t.unshared.Insert(p)
		if p.size--; p.size == 0 {
			delete(t.pools, p.settings)
		}
	}
	n.pool, n.findings.Place = nil, Undecided
}

// Share gives each pool's places to the nodes that have the taint, then to those that
// have waited longest. It returns the nodes whose Place has changed.
func (t *Tracker) Share() (changed []string) {
	for p := range t.unshared {
		queue := slices.SortedFunc(maps.Keys(p.affected), func(a, b *Timers) int {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.since.Compare(b.since), cmp.Compare(a.name, b.name))
		})
		most := p.settings.MostAffected(p.size)
		for i, n := range queue {
			place := Waiting
			if i < most {
				place = Placed
			}
			if place != n.findings.Place {
				n.findings.Place, changed = place, append(changed, n.name)
			}
		}
	}
	clear(t.unshared)
	slices.Sort(changed)
	return changed
}

// rank has a node whose taint is about to come off keep its place until then, but take none from a tainted one.
func (n *Timers) rank() int {
	switch {
	case n.stake.has && n.stake.wants:
		return 0
	case n.stake.has:
		return 1
	}
	return 2
}
