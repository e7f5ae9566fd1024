package engine

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
)

// budgetWait is the time that a due pod's disruption budget has had to let it go.
// It counts only while we could ask.
type budgetWait struct {
	begun, counting bool
	spent           time.Duration
	since           health.Stamp
	// asked says that this process has had an answer to an eviction.
	asked bool
}

// countBudgetWaits starts the count for the pods that may be evicted now, and stops it for the others.
func (e *Engine) countBudgetWaits(n *node, due []duePod) {
	if e.settings.DisruptionBudgetWait.Duration == 0 {
		return
	}
	for _, p := range n.pods {
		if p.work != nil && p.work.budget.counting && !slices.ContainsFunc(due, func(d duePod) bool { return d.pod == p }) {
			b := &p.work.budget
			b.counting, b.spent = false, b.spent+e.sight.Since(b.since, e.now)
		}
	}
	for _, d := range due {
		b := &d.w().budget
		if ends, inherited := e.handover.budgetWaits[n.name]; inherited && !b.begun && d.At.Before(e.holds.ledSince) {
			b.spent = max(0, min(e.holds.ledSince.Sub(d.At), e.settings.DisruptionBudgetWait.Duration-ends.Sub(e.holds.ledSince)))
		}
		if !b.counting {
			b.begun, b.counting, b.since = true, true, e.sight.Stamp(e.now)
		}
	}
}

// budgetWaitEnds reports whether a pod must still go through the Eviction API, and until when.
func (e *Engine) budgetWaitEnds(d duePod) (time.Time, bool) {
	b, wait := &d.w().budget, e.settings.DisruptionBudgetWait.Duration
	left := wait - b.spent - e.sight.Since(b.since, e.now)
	return e.now.Add(left), wait > 0 && !d.obj.Terminating && (left > 0 || !b.asked)
}
