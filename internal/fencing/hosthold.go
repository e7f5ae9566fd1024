package fencing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// A power-off annotates the machine's BareMetalHost, so that Metal3 keeps it off. This file removes an annotation
// that has outlived its power-off, for which Metal3 would switch off a healthy machine.

// liftRest is how long the list of hosts gets to show that an annotation is gone.
const liftRest = 30 * time.Second

// heldHost names the machine's BareMetalHost if that has our annotation.
func (m *machine) heldHost() string {
	for _, d := range m.devices {
		if host := m.wiring.HeldHost(d.Device); host != "" {
			return host
		}
	}
	return ""
}

// meansToSwitchOff reports whether a power-off, a drill or a reboot is under way.
func (m *machine) meansToSwitchOff() bool {
	intended := m.record.PowerOff.Stage == records.Intended
	return intended || m.record.Drill.Stage.Running() || rebootMayHaveItOff(m.record.Repair)
}

// liftLeftoverHold has our annotation removed once the node is heard, and its devices have just said On.
func (m *machine) liftLeftoverHold(identity identity) {
	host := m.heldHost()
	if host == "" {
		m.holdLifting = backoff{}
		return
	}
	// A kubelet can name the host of another node, which we may be switching off.
	mayBeAnothers := !identity.identified && m.allDevices(func(d *device) bool { return d.Claimed })
	if mayBeAnothers || m.Manager.DryRun || m.missed() {
		return
	}
	m.requeueAt(m.now().Add(eagerPeriod))
	switching := m.meansToSwitchOff() || m.switching[m.name] != nil
	if switching || !m.heardSince(m.since) || m.holdLifting.waiting(m.now()) {
		return
	}
	if !m.asking.fresh(m.now()) {
		m.needs.freshAnswer = true
		return
	}
	if m.powerState() == power.On {
		m.liftHold(host)
	}
}

// liftHold counts as a switch, so that it cannot take away the annotation of a power-off that begins meanwhile.
func (m *machine) liftHold(host string) {
	devices := m.wiredDevices()
	job := &engine.Job{Name: JobLiftHold, Node: m.name}
	job.Do = func(ctx context.Context) error { return m.backend.LiftHold(ctx, m.name, devices) }
	job.Done = func(err error) {
		delete(m.switching, m.name)
		firstFailure := err != nil && m.holdLifting.failures == 0
		m.holdLifting.record(err, m.now())
		if firstFailure {
			m.Emit(journal.Transition{Kind: holdNotLifted, Node: m.node.Object, Err: err})
		}
		if err == nil {
			m.holdLifting.notBefore = m.now().Add(liftRest)
			m.report(holdLifted, host)
		}
		m.Enqueue(m.name)
	}
	m.switching[m.name] = job
	m.start(job)
}

// leftoverHoldProblems names the hosts that have our annotation, but for those that are off or are about to be.
func (c *Controller) leftoverHoldProblems() []string {
	if c.wiring.Hosts == nil {
		return nil
	}
	leftover := sets.New[string]()
	for name, host := range c.wiring.Hosts.ByName {
		if host.Held {
			leftover.Insert(name)
		}
	}
	for _, m := range c.machines {
		if m.meansToSwitchOff() || slices.ContainsFunc(m.devices, (*device).isOff) {
			leftover.Delete(m.heldHost())
		}
	}
	if len(leftover) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("our reboot annotation is still on the BareMetalHost %s, so Metal3 may switch it off",
		table.Some(sets.List(leftover), 3))}
}
