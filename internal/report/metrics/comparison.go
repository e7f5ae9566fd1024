package metrics

import (
	base "k8s.io/component-base/metrics"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
)

// Comparison publishes how a dry run compares with what really happens. Only a dry run has its series.
type Comparison struct {
	outcomes  *base.CounterVec
	lead      *base.HistogramVec
	unmatched *base.GaugeVec
}

func newComparison(b *builder) Comparison {
	return Comparison{
		outcomes:  b.counters(own+"dry_run_decisions_total", "Decisions that have been compared with what really happened.", "decision", "outcome"),
		unmatched: b.gauges(own+"dry_run_unmatched_decisions", "Decisions that one side has made, and the other not so far.", "decision", "outcome"),
		lead: keep(b, base.NewHistogramVec(&base.HistogramOpts{
			Name: own + "dry_run_delay_seconds", Help: "How much later we would have acted than really happened; below 0 if earlier.",
			Buckets: []float64{-300, -60, -30, -10, -5, -1, 0, 1, 5, 10, 30, 60, 300},
		}, []string{"decision"})),
	}
}

// Count takes in one decision.
func (c Comparison) Count(f dryrun.Finding) {
	if c.outcomes.WithLabelValues(string(f.Decision), string(f.Outcome)).Inc(); f.Outcome.Paired() {
		c.lead.WithLabelValues(string(f.Decision)).Observe(f.Seconds)
	}
}

// Publish sets the gauges.
func (c Comparison) Publish(unmatched map[dryrun.Decision]map[dryrun.Outcome]int) {
	for _, decision := range dryrun.Decisions {
		for _, outcome := range dryrun.Outcomes {
			if c.outcomes.WithLabelValues(string(decision), string(outcome)); !outcome.Paired() {
				c.unmatched.WithLabelValues(string(decision), string(outcome)).Set(float64(unmatched[decision][outcome]))
			}
		}
	}
}
