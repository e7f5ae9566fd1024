package degraded

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// nodesPerTaint limits the degraded taint to one node in so many of a zone, or to one node in a smaller zone.
const nodesPerTaint = 20

// Sweep assesses all tracked nodes if that is due. It returns the names of those that are degraded or just were.
func (t *Tracker) Sweep() []string {
	now := t.monitor.Now()
	if now.Sub(t.lastSweep) < t.sweepPeriod {
		return nil
	}
	t.lastSweep = now
	maps.DeleteFunc(t.recentlyLate, func(_ *BadTime, ended time.Time) bool {
		return !ended.IsZero() && now.Sub(ended) > t.monitor.TwoIntervals()
	})
	t.judgeManyLate()

	var names []string
	wantTaint := map[*zones.Zone][]*BadTime{}
	for _, name := range slices.Sorted(maps.Keys(t.tracked)) {
		n := t.tracked[name]
		wasDegraded := n.assessment.Degraded
		t.assess(n, now)
		if n.assessment.Degraded && n.node.Settings.Degraded >= policy.Taint {
			wantTaint[n.membership.Zone] = append(wantTaint[n.membership.Zone], n)
		}
		if wasDegraded || n.assessment.Degraded {
			names = append(names, name)
		} else if n.history == nil && !n.episode.ongoing {
			delete(t.tracked, name)
		}
	}
	for zone, nodes := range wantTaint {
		t.chooseTaintable(zone, nodes)
	}
	return names
}

// assess moves a node between healthy and degraded.
func (t *Tracker) assess(n *BadTime, now time.Time) {
	if n.history == nil {
		return
	}
	n.history.forget(now.Add(-t.window))
	// A cause that many nodes share shows within one renewal interval of the first late node.
	minAge := t.monitor.Interval() * 5 / 4
	tally := n.history.tally(now, t.window, minAge)
	n.assessment.Tally = tally

	if n.assessment.Degraded {
		recovered := !t.Assessment(n).Failing && now.Sub(n.assessment.LastCounted) >= t.window/2
		if recovered {
			t.emit(journal.Transition{Kind: journal.Recovered, Node: n.node.Object})
			n.reset()
		}
		return
	}
	if tally.Degraded() {
		t.emit(journal.Transition{Kind: journal.Degraded, Node: n.node.Object, Detail: tally.String()})
		n.assessment.Degraded = true
		return
	}
	if len(n.history.spans) == 0 {
		n.reset()
	}
}

// taintRank orders the degraded nodes of a zone by their claim to the taint, the strongest first.
type taintRank int

const (
	rankTainted taintRank = iota
	rankChosenBefore
	rankWaiting
	// rankDead is last because a dead node takes no pods anyway.
	rankDead
)

func (t *Tracker) rank(n *BadTime) taintRank {
	switch {
	case t.Assessment(n).Dead:
		return rankDead
	case n.tainted():
		return rankTainted
	case n.assessment.Taintable:
		return rankChosenBefore
	default:
		return rankWaiting
	}
}

// chooseTaintable picks which of a zone's degraded nodes may have the taint: by rank, and then the worst first.
func (t *Tracker) chooseTaintable(zone *zones.Zone, nodes []*BadTime) {
	slices.SortStableFunc(nodes, func(a, b *BadTime) int {
		if byRank := cmp.Compare(t.rank(a), t.rank(b)); byRank != 0 {
			return byRank
		}
		return cmp.Compare(b.assessment.Tally.Bad, a.assessment.Tally.Bad)
	})
	// taintCount includes recovered nodes whose taint has yet to come off.
	size, taintCount := zone.Size()
	limit := max(1, size/nodesPerTaint)
	for i, n := range nodes {
		if !n.tainted() {
			taintCount++
		}
		hasRoom := n.tainted() || taintCount <= limit
		n.assessment.Taintable = i < limit && hasRoom
	}
}
