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

// Sweep gives the verdicts when that is due, and returns the nodes that are or were degraded.
func (t *Tracker) Sweep() (names []string) {
	now := t.monitor.Now()
	if now.Sub(t.swept) < t.period {
		return nil
	}
	t.swept = now
	maps.DeleteFunc(t.late, func(_ *BadTime, ended time.Time) bool {
		return !ended.IsZero() && now.Sub(ended) > t.monitor.TwoIntervals()
	})
	t.judgeSharedLateness()

	byZone := map[*zones.Zone][]*BadTime{}
	for _, name := range slices.Sorted(maps.Keys(t.tracked)) {
		n := t.tracked[name]
		was := n.assessment.Degraded
		if n.episodes != nil {
			t.giveVerdict(n, now)
		}
		if n.assessment.Degraded && n.live.Settings.Degraded >= policy.Taint {
			byZone[n.membership.Zone] = append(byZone[n.membership.Zone], n)
		}
		if was || n.assessment.Degraded {
			names = append(names, name)
		} else if n.episodes == nil && !n.bad {
			delete(t.tracked, name)
		}
	}
	for zone, nodes := range byZone {
		t.shareOutTaints(zone, nodes)
	}
	return names
}

func (t *Tracker) giveVerdict(n *BadTime, now time.Time) {
	empty, v := n.episodes.forget(now.Add(-t.window)), &n.assessment
	// A shared cause shows within one renewal interval of the first late node.
	v.Tally = n.episodes.tally(now, t.window, t.monitor.Interval()*5/4)
	switch {
	case v.Degraded && !t.Assessment(n).Failing && now.Sub(v.LastCounted) >= t.window/2:
		t.emit(journal.Transition{Kind: journal.Recovered, Node: n.live.Object})
		n.clear()
	case !v.Degraded && v.Tally.Degraded():
		t.emit(journal.Transition{Kind: journal.Degraded, Node: n.live.Object, Detail: v.Tally.String()})
		v.Degraded = true
	case !v.Degraded && empty:
		n.clear()
	}
}

// shareOutTaints gives a zone's places to the nodes that hold one, then to the
// worst. A dead node, which takes no pods anyway, comes last.
func (t *Tracker) shareOutTaints(zone *zones.Zone, nodes []*BadTime) {
	rank := func(n *BadTime) int {
		switch {
		case t.Assessment(n).Dead:
			return 3
		case n.tainted():
			return 0
		case n.assessment.Taintable:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(nodes, func(a, b *BadTime) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.assessment.Tally.Bad, a.assessment.Tally.Bad))
	})
	// taken includes recovered nodes whose taint has yet to come off.
	size, taken := zone.Size()
	most := max(1, size/20)
	for i, n := range nodes {
		if !n.tainted() {
			taken++
		}
		n.assessment.Taintable = i < most && (n.tainted() || taken <= most)
	}
}
