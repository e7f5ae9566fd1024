package engine

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// AdoptWaits has a simulation go on with the silences, taint queues and eviction clocks of a real leader. A real
// manager never calls it, since it counts only the silence that it has seen for itself.
func (e *Engine) AdoptWaits(recorded []records.TroubledNode) {
	for _, theirs := range recorded {
		n := e.nodes[theirs.Name]
		if n == nil {
			continue
		}
		if !theirs.SilentSince.IsZero() {
			e.liveness.AdoptSilence(n.TrackedNode, theirs.SilentSince, !theirs.NeverHeard)
		}
		if theirs.Step == string(plan.AddTaint) && !theirs.NextAt.IsZero() {
			n.membership.AdoptNextTaintAt(theirs.NextAt)
		}
		n.Clocks = slices.Clone(n.Clocks)
		for i, ours := range n.Clocks {
			sameTaint := func(clock eviction.Clock) bool { return clock.Taint.Key == ours.Taint.Key }
			if j := slices.IndexFunc(theirs.Clocks, sameTaint); j >= 0 {
				n.Clocks[i].Since = theirs.Clocks[j].Since
				n.Clocks[i].Swapped = theirs.Clocks[j].Swapped
			}
		}
		e.enqueue(n)
	}
}
