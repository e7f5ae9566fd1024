package metrics

import base "k8s.io/component-base/metrics"

// builder creates collectors, and keeps them to be registered.
type builder struct{ collectors []base.Registerable }

func keep[T base.Registerable](b *builder, collector T) T {
	b.collectors = append(b.collectors, collector)
	return collector
}

func (b *builder) gauge(name, help string) *base.Gauge {
	return keep(b, base.NewGauge(&base.GaugeOpts{Name: name, Help: help}))
}

func (b *builder) gauges(name, help string, labels ...string) *base.GaugeVec {
	return keep(b, base.NewGaugeVec(&base.GaugeOpts{Name: name, Help: help}, labels))
}

func (b *builder) counter(name, help string) *base.Counter {
	return keep(b, base.NewCounter(&base.CounterOpts{Name: name, Help: help}))
}

func (b *builder) counters(name, help string, labels ...string) *base.CounterVec {
	return keep(b, base.NewCounterVec(&base.CounterOpts{Name: name, Help: help}, labels))
}

func (b *builder) histogram(name, help string, buckets []float64) *base.Histogram {
	return keep(b, base.NewHistogram(&base.HistogramOpts{Name: name, Help: help, Buckets: buckets}))
}

func (b *builder) histograms(name, help string, buckets []float64, labels ...string) *base.HistogramVec {
	return keep(b, base.NewHistogramVec(&base.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels))
}
