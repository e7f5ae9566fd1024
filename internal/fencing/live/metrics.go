package live

import (
	"errors"

	basemetrics "k8s.io/component-base/metrics"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// Metrics is fencing's collectors. Its methods are for one goroutine.
type Metrics struct {
	machines, flaws          *basemetrics.GaugeVec
	deviceFileBad, released  *basemetrics.Gauge
	repairs                  *basemetrics.GaugeVec
	repairsEnded             *basemetrics.CounterVec
	watchdogs, watchdogFlaws *basemetrics.GaugeVec
	// published is what the collectors show now.
	published fencing.Gauges
}

// NewMetrics creates the collectors, and hands each to register.
func NewMetrics(register func(basemetrics.Registerable) error) (*Metrics, error) {
	options := func(name, help string) *basemetrics.GaugeOpts {
		return &basemetrics.GaugeOpts{Name: "node_lifecycle_manager_" + name, Help: help}
	}
	m := &Metrics{
		machines: basemetrics.NewGaugeVec(
			options("machines", "Nodes with fencing, by what their devices say."), []string{"power"}),
		flaws: basemetrics.NewGaugeVec(
			options("fence_device_flaw", "1 while a node's fence devices cannot be used."), []string{"node", "flaw"}),
		deviceFileBad: basemetrics.NewGauge(
			options("fence_devices_unusable", "1 while the device file is bad, or its hosts cannot be listed.")),
		released: basemetrics.NewGauge(
			options("released_nodes", "Nodes with the out-of-service taint that we added.")),
		repairs: basemetrics.NewGaugeVec(
			options("node_repair", "1 while a node's repair is in a stage."), []string{"node", "stage"}),
		repairsEnded: basemetrics.NewCounterVec(
			(*basemetrics.CounterOpts)(options("repairs_total", "Repairs that ended as returned, replaced or failed.")),
			[]string{"result"}),
		watchdogs: basemetrics.NewGaugeVec(
			options("watchdogs", "Watchdogs that are armed, not_armed or revoked."), []string{"state"}),
		watchdogFlaws: basemetrics.NewGaugeVec(
			options("watchdog_flaw", "1 while a node's watchdog cannot be armed."), []string{"node", "flaw"}),
	}
	return m, errors.Join(register(m.machines), register(m.flaws), register(m.deviceFileBad), register(m.released),
		register(m.repairs), register(m.repairsEnded), register(m.watchdogs), register(m.watchdogFlaws))
}

// Publish sets the gauges.
func (m *Metrics) Publish(gauges fencing.Gauges) {
	if gauges.DeviceFileBad {
		m.deviceFileBad.Set(1)
	} else {
		m.deviceFileBad.Set(0)
	}
	m.released.Set(float64(gauges.Released))
	if gauges.Machines == nil {
		return
	}
	for _, state := range []power.State{power.On, power.Off, power.Changing, power.Unknown} {
		m.machines.WithLabelValues(string(state)).Set(float64(gauges.Machines[state]))
	}
	publishByNode(m.flaws, "flaw", m.published.Flaws, gauges.Flaws)
	publishByNode(m.repairs, "stage", m.published.Repairs, gauges.Repairs)
	publishByNode(m.watchdogFlaws, "flaw", m.published.WatchdogFlaws, gauges.WatchdogFlaws)
	for _, state := range records.WatchdogStates {
		m.watchdogs.WithLabelValues(string(state)).Set(float64(gauges.Watchdogs[state]))
	}
	ended, before := gauges.RepairsEnded, m.published.RepairsEnded
	m.repairsEnded.WithLabelValues("returned").Add(float64(ended.Returned - before.Returned))
	m.repairsEnded.WithLabelValues("replaced").Add(float64(ended.Replaced - before.Replaced))
	m.repairsEnded.WithLabelValues("failed").Add(float64(ended.Failed - before.Failed))
	m.published = gauges
}

// publishByNode keeps one series for each node that has a value.
func publishByNode[T ~string](gauge *basemetrics.GaugeVec, label string, before, now map[string]T) {
	for node, value := range before {
		if now[node] != value {
			gauge.Delete(map[string]string{"node": node, label: string(value)})
		}
	}
	for node, value := range now {
		gauge.WithLabelValues(node, string(value)).Set(1)
	}
}
