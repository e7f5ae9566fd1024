package fencing

import (
	"errors"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// Each phase of a reboot is a function that returns the next phase, and says what the step waits for.

// firstPhase waits for devices that we may switch. Without any, the step times out.
func (r *repair) firstPhase() (records.RebootPhase, string) {
	if problem := r.cannotReboot(); problem != "" {
		return "", problem
	}
	if r.watchdogIsSwitch() {
		return records.RebootResetting, ""
	}
	if r.Attempt.Drained {
		return records.RebootShuttingDown, ""
	}
	return records.RebootSwitchingOff, ""
}

// shuttingDown asks the operating system to shut down, and gives it some time.
func (r *repair) shuttingDown() (records.RebootPhase, string) {
	run := &r.run.step
	r.noteDevices()
	if r.isDown() {
		return records.RebootSwitchingOn, ""
	}
	// A device that offers no orderly shutdown says so with an error.
	ignored := !run.accepted.IsZero() && !r.now().Before(r.shutdownEnds())
	if run.retry.err != nil || ignored {
		return records.RebootSwitchingOff, ""
	}
	if run.accepted.IsZero() {
		r.sendSwitch(power.Shutdown)
	}
	r.requeueAt(r.shutdownEnds())
	return records.RebootShuttingDown, "it has not shut down"
}

func (r *repair) shutdownEnds() time.Time {
	asked := kube.Later(r.Attempt.Reboot.Since, r.run.step.accepted)
	return asked.Add(min(longestShutdown, r.Attempt.Timeout/3))
}

// switchingOff cuts the power.
func (r *repair) switchingOff() (records.RebootPhase, string) {
	r.noteDevices()
	switch {
	case r.isDown() && r.Attempt.Drained:
		return records.RebootSwitchingOn, ""
	case r.isDown():
		return records.RebootReleasing, ""
	case r.cannotReboot() != "":
		return records.RebootSwitchingOff, r.cannotReboot()
	case r.silenceHasHealed():
		return records.RebootSwitchingOff, "it is healthy again, but its devices may yet switch it off"
	}
	if r.now().Sub(r.run.step.accepted) >= powerOffRest {
		r.sendSwitch(power.Off)
	}
	if err := r.run.step.retry.err; err != nil {
		return records.RebootSwitchingOff, "it cannot be switched off: " + err.Error()
	}
	return records.RebootSwitchingOff, "it is not off"
}

// resetting has the node's agent arm, and then stop feeding its watchdog.
func (r *repair) resetting() (records.RebootPhase, string) {
	r.distrustPostings()
	revoked := r.watchdog.record.Revoked()
	if revoked && r.missed() {
		return records.RebootBooting, ""
	}
	if revoked {
		return records.RebootResetting, "its watchdog has not reset it"
	}
	if problem := r.canResetByWatchdog(); problem != "" {
		return records.RebootResetting, problem
	}
	armed := r.armWatchdog()
	if armed && r.maySend() {
		r.run.step.untouched = false
		r.record.SwitchedOff = r.now()
		r.resetByWatchdog("a repair: " + r.Attempt.Title)
	}
	return records.RebootResetting, "its agent has not armed its watchdog"
}

// noteDevices records what we are about to switch, and what is stale once the machine has gone down.
func (r *repair) noteDevices() {
	reboot := &r.Attempt.Reboot
	if r.run.step.untouched || len(reboot.Devices) == 0 {
		reboot.Devices = r.deviceIDs()
	}
	for _, d := range r.devices {
		if d.saysOn() && !slices.Contains(reboot.WereOn, d.ID) {
			reboot.WereOn = append(slices.Clip(reboot.WereOn), d.ID)
		}
	}
	r.distrustPostings()
}

// isDown reports whether every device says Off, and the node has missed a renewal, as it must if they are its own.
func (r *repair) isDown() bool {
	answeredSince := !r.asking.asked.Before(r.Attempt.Reboot.Since)
	return r.identity.identified && answeredSince && r.allDevices(r.saysOffSinceLastHeard) && r.missed()
}

func (r *repair) sendSwitch(state power.State) {
	sameDevices := slices.Equal(r.deviceIDs(), r.Attempt.Reboot.Devices)
	if !sameDevices || r.cannotReboot() != "" || r.powerState() != power.On || r.switching[r.name] != nil {
		return
	}
	if !r.maySend() {
		return
	}
	r.record.SwitchedOff = r.now()
	// The machine is on, so the last power-on has worked, and the next need not wait for it.
	r.release.poweredOn = time.Time{}
	node, reason := r.node.Object, "a repair: "+r.Attempt.Title
	done := r.sending()
	r.run.step.request = r.switchPower(r.name, r.wiredDevices(), state, func(err error) {
		if !errors.Is(err, power.ErrNoOrderlyShutdown) {
			r.reportSwitch(node, power.Off, reason, err)
		}
		done(err)
	})
}

// releasing keeps a silent node off until its pods are released, since they could not be drained.
func (r *repair) releasing() (records.RebootPhase, string) {
	if r.identity.flaw == records.Miswired {
		// The machine that is off is some other one.
		return records.RebootSwitchingOn, ""
	}
	if held := r.node.Holds.Against(hold.Releasing); held != nil {
		r.run.step.held = held
		return records.RebootReleasing, ""
	}
	released := r.node.PodsCurrent && !r.needsRelease()
	giveUp := r.Attempt.Reboot.Since.Add(longestRelease)
	canProve := r.allDevices(func(d *device) bool { return !d.saysOn() && (d.TrustOff || r.switchedOffByUs(d)) })
	if released || !canProve || !r.now().Before(giveUp) {
		return records.RebootSwitchingOn, ""
	}
	return records.RebootReleasing, "its pods have not been deleted by force yet"
}

// switchingBackOn lasts until every device says On.
func (r *repair) switchingBackOn() (records.RebootPhase, string) {
	if r.allDevices((*device).saysOn) && !r.switchingOn() {
		return records.RebootBooting, ""
	}
	r.run.step.held = r.safeguardCheck().confirmedOff()
	// A later leader must find this phase, or it would cut the power of a machine that is booting.
	recorded := r.attemptIsStored() || r.store.retry.err != nil
	if r.run.step.held == nil && recorded && r.powerState() != power.Unknown && r.mayOrderPowerOn() {
		r.run.step.untouched = false
		r.orderPowerOn(r.name, r.Attempt.Reboot.Devices, "a repair: "+r.Attempt.Title)
	}
	return records.RebootSwitchingOn, "it is not on again"
}
