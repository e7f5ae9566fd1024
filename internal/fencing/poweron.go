package fencing

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// powerOnRest is how long a machine gets to show that it is switched on, before we ask again.
	powerOnRest = 30 * time.Second
	// longestPowerOn is how long we try. After a day, somebody has dealt with the machine.
	longestPowerOn = 24 * time.Hour
)

// owesPowerOn never holds for a machine that somebody else has switched off, or has confirmed to be off.
func (m *machine) owesPowerOn(identity identity, found proof) bool {
	progress := m.record.PowerOff
	offByUs := progress.Stage == records.Proved
	// What we have switched was identified then. Some BMCs report no UUID while their machine is off.
	switchedByUs := len(progress.WereOn) > 0 && slices.Equal(m.deviceIDs(), progress.Devices)
	rightDevices := identity.identified || identity.flaw == records.Unidentified && switchedByUs
	return offByUs && progress.PowerOn && rightDevices && !found.mustStayOff
}

// switchOnAfterRelease switches on a machine that is empty.
func (m *machine) switchOnAfterRelease() nextStep {
	if held := m.node.Holds.Against(hold.Releasing); held != nil {
		return stepSwitchOn.heldBy(held)
	}
	m.needs.freshAnswer = true
	if m.powerState() != power.Off || !m.mayOrderPowerOn() {
		return stepSwitchOn
	}
	if m.release.poweredOn.After(m.record.PowerOff.Began) && !m.release.powerOnIgnored {
		m.release.powerOnIgnored = true
		m.report(leftOff, "its devices took the request to switch it on, and still say Off")
	}
	if m.node.PauseFresh {
		m.orderPowerOn(m.name, m.record.PowerOff.Devices, "it is empty")
	} else {
		m.needs.errands.ReadPause = true
	}
	return stepSwitchOn
}

// mayOrderPowerOn reports whether no power-on is pending, and the last one has had its time.
func (m *machine) mayOrderPowerOn() bool {
	rested := m.release.poweredOn.Add(powerOnRest)
	m.requeueAt(rested)
	return !m.switchingOn() && !m.now().Before(rested)
}

// endPowerOnIfOn drops a power-on that keeps failing, once somebody else has switched the machine on.
func (m *machine) endPowerOnIfOn() {
	retry := m.powerOns[m.name]
	if retry == nil || retry.err == nil || m.switching[m.name] != nil {
		return
	}
	if m.allDevices((*device).saysOn) && m.asking.asked.After(m.store.record.PowerOns[m.name].Since) {
		m.endPowerOn(m.name)
	}
}

// switchingOn reports whether a power-on is pending. An Off proves nothing meanwhile.
func (m *machine) switchingOn() bool {
	_, pending := m.store.record.PowerOns[m.name]
	return pending || !m.asking.asked.After(m.release.poweredOn) && !m.release.poweredOn.IsZero()
}

// orderPowerOn has a machine switched on, whatever becomes of its Node or of this leader.
func (c *Controller) orderPowerOn(node string, deviceIDs []string, reason string) {
	c.store.record.PowerOns[node] = records.PendingPowerOn{Devices: deviceIDs, Since: c.now(), Reason: reason}
	c.store.changed = true
}

// sendPowerOns sends each pending power-on, again and again until the devices take it.
func (c *Controller) sendPowerOns() {
	pending := c.store.record.PowerOns
	if len(pending) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		if c.powerOns[name] == nil {
			c.powerOns[name] = &backoff{}
		}
		switch {
		case c.switching[name] != nil || c.powerOns[name].waiting(c.now()):
			continue
		case c.now().Sub(pending[name].Since) > longestPowerOn:
			c.Emit(journal.Transition{Kind: leftOff, Node: c.nodeNamed(name), Detail: "we have tried for a day"})
			c.endPowerOn(name)
		default:
			c.sendPowerOn(name, pending[name])
		}
	}
}

func (c *Controller) sendPowerOn(name string, pending records.PendingPowerOn) {
	// The backend refuses these unless they are still the node's devices.
	var devices []power.Device
	for _, id := range pending.Devices {
		devices = append(devices, power.Device{ID: id})
	}
	c.switchPower(name, devices, power.On, func(err error) {
		retry := c.powerOns[name]
		m := c.machines[name]
		repeated := m != nil && m.release.powerOnIgnored
		if err == nil && !repeated || err != nil && retry.failures == 0 {
			c.reportSwitch(c.nodeNamed(name), power.On, pending.Reason, err)
		}
		retry.record(err, c.now())
		c.StatusChanged()
		if m != nil && err == nil {
			m.release.poweredOn = c.now()
		}
		if err == nil {
			c.endPowerOn(name)
		}
	})
}

// nodeNamed returns a Node to report on, even if it has been deleted.
func (c *Controller) nodeNamed(name string) *kube.Node {
	if known := c.nodes[name]; known != nil {
		return known.Object
	}
	return &kube.Node{Meta: kube.Meta{Name: name}}
}

func (c *Controller) endPowerOn(name string) {
	delete(c.store.record.PowerOns, name)
	delete(c.powerOns, name)
	c.store.changed = true
	c.StatusChanged()
}

// powerOnProblems names the machines that we have off, and cannot switch on.
func (c *Controller) powerOnProblems() []string {
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(c.powerOns)) {
		if err := c.powerOns[name].err; err != nil {
			problems = append(problems, fmt.Sprintf("we have switched %s off, and cannot switch it on: %v", name, err))
		}
	}
	return problems
}
