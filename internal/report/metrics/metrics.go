// Package metrics publishes what the engine knows and does.
package metrics

import (
	"strconv"
	"time"

	base "k8s.io/component-base/metrics"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// own is the prefix of the metrics that the built-in controller does not have.
const own = "node_lifecycle_manager_"

// Metrics is one set of collectors. Its methods are for one goroutine.
type Metrics struct {
	zoneHealth, zoneSize, zoneUnhealthy *base.GaugeVec
	evictions                           *base.CounterVec
	// NodeUpdate times the intake of one Node or Lease, and Housekeeping one refresh of all.
	NodeUpdate, Housekeeping *base.Histogram
	deletions                *base.Counter
	deletionDelay            *base.Histogram

	detectionDelay                                                *base.Histogram
	leading, blind, degradedNodes                                 *base.Gauge
	outOfService, stuckPods, followedNodes, podWatches            *base.Gauge
	policiesUnreadable, scopedPauses, pausedNodes, unhealthyNodes *base.Gauge
	policyNodes, policyUnworkable                                 *base.GaugeVec
	blindSeconds, droppedEvents                                   *base.Counter
	queueDepth, watchStale, holdActive, heldNodes                 *base.GaugeVec
	actions, failedWrites                                         *base.CounterVec

	Comparison Comparison
	gaps       *base.HistogramVec
	// gapsOf spares each heartbeat the search for its series.
	gapsOf map[string]base.ObserverMetric

	dryRun    bool
	published engine.Gauges
}

// New creates the collectors and hands each to register.
func New(register func(base.Registerable) error, dryRun bool) (*Metrics, error) {
	b := &builder{}
	m := &Metrics{
		zoneHealth: b.gauges("node_collector_zone_health",
			"Percentage of a zone's counted nodes that are Ready.", "zone"),
		zoneSize: b.gauges("node_collector_zone_size",
			"Counted nodes in a zone.", "zone"),
		zoneUnhealthy: b.gauges("node_collector_unhealthy_nodes_in_zone",
			"Counted nodes in a zone that are not Ready.", "zone"),
		evictions: b.counters("node_collector_evictions_total",
			"Nodes given a NoExecute taint.", "zone"),
		NodeUpdate: b.histogram("node_collector_update_node_health_duration_seconds",
			"Time to take in one change of a Node or its Lease.", base.ExponentialBuckets(0.001, 4, 8)),
		Housekeeping: b.histogram("node_collector_update_all_nodes_health_duration_seconds",
			"Time to bring all nodes and zones up to date.",
			base.ExponentialBuckets(0.01, 4, 8)),
		deletions: b.counter("taint_eviction_controller_pod_deletions_total",
			"Pods removed for a NoExecute taint."),
		deletionDelay: b.histogram("taint_eviction_controller_pod_deletion_duration_seconds",
			"Time from a pod's deadline to its deletion.",
			[]float64{0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 30, 60, 120, 180, 240}),

		detectionDelay: b.histogram(own+"detection_delay_seconds",
			"Time from the end of a node's grace period to its being Unknown.",
			base.ExponentialBuckets(0.005, 2, 15)),
		leading: b.gauge(own+"leading",
			"1 in the process that acts."),
		blind: b.gauge(own+"blind",
			"1 while the manager cannot hear heartbeats."),
		blindSeconds: b.counter(own+"blind_seconds_total",
			"Time in which the manager could not hear heartbeats."),
		degradedNodes: b.gauge(own+"degraded_nodes",
			"Nodes that are late or not Ready again and again."),
		outOfService: b.gauge(own+"out_of_service_ready_nodes",
			"Ready nodes that still carry the out-of-service taint."),
		stuckPods: b.gauge(own+"stuck_terminating_pods",
			"Deleted pods that stay because their node is silent."),
		followedNodes: b.gauge(own+"followed_nodes",
			"Nodes whose pods are watched."),
		podWatches: b.gauge(own+"pod_watches",
			"Open watches of pods."),
		droppedEvents: b.counter(own+"dropped_events_total",
			"Events that were refused or did not fit the backlog."),
		queueDepth: b.gauges(own+"queue_depth",
			"Nodes, or events, that wait for a request.", "queue"),
		watchStale: b.gauges(own+"watch_stale",
			"1 while a watch is known to be behind.", "resource"),
		holdActive: b.gauges(own+"hold_active",
			"1 during a hold on the whole cluster.", "hold"),
		heldNodes: b.gauges(own+"held_nodes",
			"Nodes whose next step is on hold.", "cause"),
		actions: b.counters(own+"actions_total",
			"Changes made to nodes and pods, or that a dry run would have made.", "action", "dry_run"),
		failedWrites: b.counters(own+"failed_writes_total",
			"Writes that failed, lost races and refusals by a budget aside.", "action"),

		policiesUnreadable: b.gauge(own+"policies_unreadable",
			"1 while the policies cannot be read."),
		policyNodes: b.gauges(own+"policy_nodes",
			"Nodes that follow a policy.", "policy"),
		policyUnworkable: b.gauges(own+"policy_unworkable",
			"1 while a policy cannot work as written.", "policy"),
		unhealthyNodes: b.gauge(own+"unhealthy_nodes",
			"Nodes to which a condition rule applies, tainted or waiting."),
		scopedPauses: b.gauge(own+"scoped_pauses",
			"Pauses in force by selector or by node."),
		pausedNodes: b.gauge(own+"paused_nodes",
			"Nodes that are paused by selector or by name."),

		gaps: b.histograms(own+"heartbeat_gap_seconds",
			"Time between two renewals of a node's Lease.",
			[]float64{1, 2, 5, 8, 11, 15, 20, 30, 40, 50, 60, 120, 300}, "policy"),
		gapsOf:     map[string]base.ObserverMetric{},
		Comparison: newComparison(b),
		dryRun:     dryRun,
	}
	for _, collector := range b.collectors {
		if err := register(collector); err != nil {
			return nil, err
		}
	}
	// Alerts on a rate need a series to exist before its first increase.
	for _, kind := range action.Kinds() {
		if kind.IsChange() {
			m.actionCounter(string(kind))
		}
		if kind.IsWrite() {
			m.failedWrites.WithLabelValues(string(kind))
		}
	}
	return m, nil
}

// DeclareAction creates the series of another controller's action, so that alerts see its first increase.
func (m *Metrics) DeclareAction(name string) {
	m.actionCounter(name)
	m.failedWrites.WithLabelValues(name)
}

// SetQueueDepth publishes the depth of another controller's queue.
func (m *Metrics) SetQueueDepth(queue string, depth int) {
	m.queueDepth.WithLabelValues(queue).Set(float64(depth))
}

// Count counts a transition. It is a journal.Stream.
func (m *Metrics) Count(t journal.Transition) {
	switch {
	case t.Kind == journal.Renewed:
		m.gapsOfPolicy(t.Detail).Observe(t.At.Sub(t.Since).Seconds())
	case t.Kind == journal.Answered:
		m.countResult(t.Result, t.At)
	case t.Kind.Action != "" && t.Err != nil:
		m.failedWrites.WithLabelValues(t.Kind.Action).Inc()
	case t.Kind.Action != "":
		m.actionCounter(t.Kind.Action).Inc()
	}
}

func (m *Metrics) gapsOfPolicy(name string) base.ObserverMetric {
	series, ok := m.gapsOf[name]
	if !ok {
		series = m.gaps.WithLabelValues(name)
		m.gapsOf[name] = series
	}
	return series
}

// actionCounter returns the series of an action, and creates it if need be.
func (m *Metrics) actionCounter(name string) base.CounterMetric {
	return m.actions.WithLabelValues(name, strconv.FormatBool(m.dryRun))
}

func (m *Metrics) countResult(result *action.Result, now time.Time) {
	if result.WriteFailed() {
		m.failedWrites.WithLabelValues(string(result.Kind)).Inc()
	}
	if result.Outcome != action.OK || !result.Kind.IsChange() {
		return
	}
	m.actionCounter(string(result.Kind)).Inc()
	due := result.Why().Due
	if result.Kind == action.MarkUnknown && !due.IsZero() {
		m.detectionDelay.Observe(now.Sub(due).Seconds())
	}
	if m.dryRun {
		// Dashboards add the stock counters up across components.
		return
	}
	if result.StartsEviction() {
		m.evictions.WithLabelValues(result.Node.Zone).Inc()
	}
	if result.Kind.Traits().ForTaint {
		m.deletions.Inc()
		m.deletionDelay.Observe(now.Sub(due).Seconds())
	}
}
