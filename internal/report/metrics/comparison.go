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
		outcomes: b.counters(own+"dry_run_decisions_total",
			"Decisions: agreed, earlier, later, only_ours or only_real.", "decision", "outcome"),
		unmatched: b.gauges(own+"dry_run_unmatched_decisions",
			"Decisions that one side has made, and the other not so far.", "decision", "outcome"),
		lead: b.histograms(own+"dry_run_delay_seconds",
			"How much later we would have acted than really happened; below 0 if earlier.",
			[]float64{-300, -60, -30, -10, -5, -1, 0, 1, 5, 10, 30, 60, 300}, "decision"),
	}
}

// Count takes in one decision.
func (c Comparison) Count(finding dryrun.Finding) {
	c.outcomes.WithLabelValues(string(finding.Decision), string(finding.Outcome)).Inc()
	if finding.Outcome.Paired() {
		c.lead.WithLabelValues(string(finding.Decision)).Observe(finding.Seconds)
	}
}

// Publish sets the gauges, and creates the series of every counter.
func (c Comparison) Publish(unmatched map[dryrun.Decision]map[dryrun.Outcome]int) {
	for _, decision := range dryrun.Decisions {
		for _, outcome := range dryrun.Outcomes {
			labels := []string{string(decision), string(outcome)}
			c.outcomes.WithLabelValues(labels...)
			if !outcome.Paired() {
				c.unmatched.WithLabelValues(labels...).Set(float64(unmatched[decision][outcome]))
			}
		}
	}
}
