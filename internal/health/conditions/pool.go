package conditions

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Place says whether a node is among the maxAffected nodes of its policy that rules may act on.
type Place uint8

// The places.
const (
	Undecided Place = iota
	Placed
	Waiting
)

// pool is the nodes that follow one policy with rules.
type pool struct {
	settings *policy.NodeSettings
	size     int
	// claimants are the members that want a place or have one.
	claimants sets.Set[*member]
}

// member is a node in a pool.
type member struct {
	name  string
	pool  *pool
	place Place
	claim claim
	// wantedSince orders the nodes that wait for a place.
	wantedSince time.Time
}

// claim says whether a rule wants a node tainted, and whether the node has the taint.
type claim struct{ wants, has bool }

func needsPool(settings *policy.NodeSettings) bool {
	return len(settings.Rules) > 0
}

// moveToPool puts a node in the pool of its settings. A node that moves keeps its claim, and so its turn.
func (t *Tracker) moveToPool(m *member, node *cache.NodeInfo) {
	if m.pool != nil && m.pool.settings == node.Settings {
		return
	}
	t.leavePool(m)
	if !needsPool(node.Settings) {
		return
	}
	if t.pools[node.Settings] == nil {
		t.pools[node.Settings] = &pool{settings: node.Settings, claimants: sets.New[*member]()}
	}
	m.name = node.Name
	m.pool = t.pools[node.Settings]
	m.pool.size++
	t.fileClaim(m)
}

// Forget takes a deleted node out of its pool.
func (t *Tracker) Forget(n *Timers) { t.leavePool(&n.member) }

func (t *Tracker) leavePool(m *member) {
	p := m.pool
	if p == nil {
		return
	}
	m.pool = nil
	m.place = Undecided
	p.claimants.Delete(m)
	p.size--
	if p.size == 0 {
		delete(t.pools, p.settings)
	}
	t.unshared.Insert(p)
}

func (t *Tracker) updateClaim(m *member, c claim) {
	if m.pool == nil || c == m.claim {
		return
	}
	if c.wants != m.claim.wants {
		m.wantedSince = t.monitor.Now()
		m.place = Undecided
	}
	m.claim = c
	t.fileClaim(m)
}

// fileClaim tells a member's pool of its claim.
func (t *Tracker) fileClaim(m *member) {
	if m.claim.wants || m.claim.has {
		m.pool.claimants.Insert(m)
	} else {
		m.pool.claimants.Delete(m)
	}
	t.unshared.Insert(m.pool)
}

// Share gives out the places of each pool that has changed. It returns the nodes that have another Place now.
func (t *Tracker) Share() []string {
	var changed []string
	for p := range t.unshared {
		changed = append(changed, p.share()...)
	}
	clear(t.unshared)
	slices.Sort(changed)
	return changed
}

// share gives the places to the nodes that have the taint, and then to those that have waited longest.
func (p *pool) share() (changed []string) {
	queue := slices.SortedFunc(maps.Keys(p.claimants), func(a, b *member) int {
		return cmp.Or(
			cmp.Compare(a.claim.rank(), b.claim.rank()),
			a.wantedSince.Compare(b.wantedSince),
			cmp.Compare(a.name, b.name),
		)
	})
	places := p.settings.MostAffected(p.size)
	for i, m := range queue {
		place := Waiting
		if i < places {
			place = Placed
		}
		if place != m.place {
			m.place = place
			changed = append(changed, m.name)
		}
	}
	return changed
}

// rank lets a node whose taint is about to go keep its place until then, but take none from a node that stays tainted.
func (c claim) rank() int {
	switch {
	case c.has && c.wants:
		return 0
	case c.has:
		return 1
	}
	return 2
}
