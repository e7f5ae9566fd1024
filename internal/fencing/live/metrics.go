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
	machines, flaws         *basemetrics.GaugeVec
	deviceFileBad, released *basemetrics.Gauge
	publishedFlaws          map[string]records.Flaw
}

// NewMetrics creates the collectors, and hands each to register.
func NewMetrics(register func(basemetrics.Registerable) error) (*Metrics, error) {
	options := func(name, help string) *basemetrics.GaugeOpts {
		return &basemetrics.GaugeOpts{Name: "node_lifecycle_manager_" + name, Help: help}
	}
	m := &Metrics{
		machines: basemetrics.NewGaugeVec(
			options("machines", "Nodes that fencing concerns, by what their devices say."), []string{"power"}),
		flaws: basemetrics.NewGaugeVec(
			options("fence_device_flaw", "1 while a node's fence devices have a flaw."), []string{"node", "flaw"}),
		deviceFileBad: basemetrics.NewGauge(
			options("fence_devices_unusable", "1 while the device file is bad, and the last good one stands.")),
		released: basemetrics.NewGauge(
			options("released_nodes", "Nodes with the out-of-service taint that we added.")),
	}
	return m, errors.Join(register(m.machines), register(m.flaws), register(m.deviceFileBad), register(m.released))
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
	for node, flaw := range m.publishedFlaws {
		if gauges.Flaws[node] != flaw {
			m.flaws.Delete(map[string]string{"node": node, "flaw": string(flaw)})
		}
	}
	for node, flaw := range gauges.Flaws {
		m.flaws.WithLabelValues(node, string(flaw)).Set(1)
	}
	m.publishedFlaws = gauges.Flaws
}
