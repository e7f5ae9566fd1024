package watchdogsim

import (
	"errors"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
)

// defaultTimeout is what a device has until it is given another.
const defaultTimeout = 30 * time.Second

// Spec describes a host.
type Spec struct {
	Name   string
	Device watchdog.Device
	// Timeout is the shortest that the device accepts.
	Timeout time.Duration
	// Busy makes the device refuse to be opened, and Dud makes it never reset the machine.
	Busy, Dud bool
	// Drift is the share by which the host's clocks run fast, or if negative slow.
	Drift float64
}

// Host is one machine: its watchdog, and the agent that may run on it.
type Host struct {
	Spec
	cluster *Cluster
	up      bool
	bootID  string
	needed  bool
	process *process

	// counting says that the watchdog runs, and expires when it resets the machine.
	counting bool
	timeout  time.Duration
	expires  time.Duration
}

// AddHost adds a machine that is down.
func (c *Cluster) AddHost(spec Spec) *Host {
	h := &Host{Spec: spec, cluster: c}
	c.hosts[spec.Name] = h
	return h
}

// BootID returns that of the boot that runs; "" if the host is down.
func (h *Host) BootID() string { return h.bootID }

// Boot starts the machine, without its agent.
func (h *Host) Boot(bootID string) {
	h.PowerOff()
	h.up = true
	h.bootID = bootID
	h.timeout = defaultTimeout
}

// PowerOff ends the boot at once.
func (h *Host) PowerOff() {
	h.Crash()
	h.up = false
	h.bootID = ""
	h.counting = false
}

// SetNeeded says whether the host runs a pod that needs a release in order to move.
func (h *Host) SetNeeded(needed bool) {
	if needed == h.needed {
		return
	}
	h.needed = needed
	if p := h.process; p != nil {
		p.handle(func() { p.agent.SetNeeded(h.needed) })
	}
}

// Now returns the time on the host's clock, which is never 0.
func (h *Host) Now() time.Duration {
	return time.Hour + time.Duration(float64(h.cluster.env.Elapsed())*(1+h.Drift))
}

// trueLength returns how long a time on the host's clock really takes, rounded up.
func (h *Host) trueLength(length time.Duration) time.Duration {
	return time.Duration(float64(length)/(1+h.Drift)) + time.Microsecond
}

// Operate does something to the device, as the kernel would.
func (h *Host) Operate(op agent.DeviceOp) error {
	switch {
	case h.Busy:
		return errors.New("another program has the device open")
	case op == agent.Close:
		h.counting = false
		return nil
	case op == agent.SetTimeout:
		h.timeout = h.Timeout
	}
	h.counting = true
	h.expires = h.cluster.env.Elapsed() + h.trueLength(h.timeout)
	h.cluster.env.After(h.trueLength(h.timeout), h.resetIfExpired)
	return nil
}

func (h *Host) resetIfExpired() {
	if !h.counting || h.Dud || h.cluster.env.Elapsed() < h.expires {
		return
	}
	h.PowerOff()
	if reset := h.cluster.Hooks.Reset; reset != nil {
		reset(h)
	}
}
