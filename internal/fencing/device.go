package fencing

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// device is one entry of the device file, with what it has said.
type device struct {
	power.Device
	// answer is the latest, which may be an error. Its State is empty until the device has been asked.
	answer power.Answer
	// uuid is the latest that the device has reported. Some BMCs leave it out while the machine is off.
	uuid systemUUID
	// onSince is the first answer of the present run of Ons; zero if there is none.
	onSince time.Time
	off     offRun
	// usualStage is the boot stage that the device reports while its node runs.
	usualStage string
}

// offRun is a run of Offs from one device. Any other answer ends it, but an error alone does not.
type offRun struct {
	// since is when the first Off came.
	since time.Time
	// asked is when the question behind the latest Off was sent, and answered when that Off came.
	asked, answered time.Time
	// leaseRead is when we knew of every heartbeat from before the first Off.
	leaseRead time.Time
	// lived is when the node showed life all the same, and sign says how.
	lived time.Time
	sign  string
}

func (d *device) isOff() bool { return !d.off.since.IsZero() }

func (d *device) saysOn() bool { return d.answer.State == power.On }

// take takes in the answer to a question that was sent at a time.
func (d *device) take(answer power.Answer, asked, now time.Time) {
	d.answer = answer
	if answer.UUID != "" {
		d.uuid = parseSystemUUID(answer.UUID)
	}
	switch answer.State {
	case power.On:
		d.off = offRun{}
		if d.onSince.IsZero() {
			d.onSince = now
		}
	case power.Off:
		d.onSince = time.Time{}
		if !d.isOff() {
			d.off.since = now
		}
		d.off.asked = asked
		d.off.answered = now
	case power.Changing:
		d.onSince = time.Time{}
		d.off = offRun{}
	case power.Unknown:
		// Life that comes long after the last Off is a boot that the device has missed, and no contradiction.
		if d.off.lived.Sub(d.off.answered) > proofLifetime {
			d.off = offRun{}
		}
	}
}

// updateDevices gives the machine the devices that the file has for it. A new one starts from nothing.
func (m *machine) updateDevices() {
	var wired []power.Device
	// Without fencing in its policy, a node's devices only serve to finish what we began, and to check an operator.
	begun := m.record.PowerOff.Stage != "" || m.record.Drill.Stage.Running() || rebootPhase(m.record.Repair) != ""
	if m.node.Settings.UsesDevices() || begun || m.hasConfirmation() {
		wired, _ = m.wiring.Of(m.node.Object)
	}
	if slices.Equal(m.wiredDevices(), wired) {
		return
	}
	before := m.devices
	m.devices = nil
	for _, entry := range wired {
		d := &device{}
		if i := slices.IndexFunc(before, func(old *device) bool { return old.ID == entry.ID }); i >= 0 {
			d = before[i]
		}
		d.Device = entry
		m.devices = append(m.devices, d)
	}
	m.deviceProof.until = time.Time{}
}

func (m *machine) wiredDevices() []power.Device {
	var wired []power.Device
	for _, d := range m.devices {
		wired = append(wired, d.Device)
	}
	return wired
}

func (m *machine) deviceIDs() []string { return power.IDs(m.wiredDevices()) }

// allDevices reports whether the machine has devices, and all of them pass a test.
func (m *machine) allDevices(passes func(*device) bool) bool {
	for _, d := range m.devices {
		if !passes(d) {
			return false
		}
	}
	return len(m.devices) > 0
}

// powerState sums up the latest answers: On if any device says so, and Off if all do.
func (m *machine) powerState() power.State {
	switch {
	case slices.ContainsFunc(m.devices, (*device).saysOn):
		return power.On
	case m.allDevices(func(d *device) bool { return d.answer.State == power.Off }):
		return power.Off
	case slices.ContainsFunc(m.devices, func(d *device) bool { return d.answer.State == power.Changing }):
		return power.Changing
	}
	return power.Unknown
}

// allOffSince returns since when every device has said Off; zero if one does not.
func (m *machine) allOffSince() time.Time {
	var since time.Time
	if !m.allDevices((*device).isOff) {
		return since
	}
	for _, d := range m.devices {
		since = kube.Later(since, d.off.since)
	}
	return since
}
