package fencing

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	// longestShutdown is how long the operating system gets to shut down, if a third of the step's timeout is more.
	longestShutdown = 3 * time.Minute
	// longestRelease is how long a silent node stays off for its pods to be released.
	longestRelease = 2 * time.Minute
	// powerOffRest is how long a machine gets to show that it is off, before we ask again.
	powerOffRest = 30 * time.Second
)

// rebootStep switches a machine off and on through its identified devices. It is done at a new boot ID.
//
//	a drained node:  shutting_down ──▶ switching_off ───────────────▶ switching_on ──▶ booting
//	a silent node:                     switching_off ──▶ releasing ──▶ switching_on ──▶ booting
//	with a watchdog, and no device:    resetting ────────────────────────────────────▶ booting
type rebootStep struct{}

func (rebootStep) verb() string   { return "reboot" }
func (rebootStep) reason() string { return "Rebooting" }

func (rebootStep) advance(r *repair) stepState {
	reboot := &r.Attempt.Reboot
	if r.hasRebooted() {
		return stepState{done: true}
	}
	if r.identity.flaw == records.Miswired && !r.run.step.untouched {
		return stepState{failed: true, why: r.identity.detail}
	}
	// Such a machine may stay off for weeks, and must not keep its policy's turn.
	if r.status.Proof == records.ByOperator {
		return stepState{failed: true, why: "an operator has confirmed that it is off"}
	}

	var next records.RebootPhase
	var why string
	switch reboot.Phase {
	case records.RebootShuttingDown:
		next, why = r.shuttingDown()
	case records.RebootSwitchingOff:
		next, why = r.switchingOff()
	case records.RebootReleasing:
		next, why = r.releasing()
	case records.RebootSwitchingOn:
		next, why = r.switchingBackOn()
	case records.RebootResetting:
		next, why = r.resetting()
	case records.RebootBooting:
		next, why = records.RebootBooting, "it has not returned with a new boot ID"
	default:
		next, why = r.firstPhase()
	}
	if next != reboot.Phase {
		r.reportIfOff(next)
		reboot.Phase = next
		reboot.Since = r.now()
		r.run.step.accepted = time.Time{}
		r.run.step.retry = backoff{}
		r.Enqueue(r.name)
	}
	// A slow device may yet carry out our last request, and then the step must switch the machine on again.
	staysOn := r.powerIsSteady() && r.now().Sub(r.record.SwitchedOff) >= powerOffRest
	return stepState{done: next == records.RebootSwitchingOff && r.silenceHasHealed() && staysOn, why: why}
}

// silenceHasHealed reports whether a node that was silent is healthy again, and so needs no reboot.
func (r *repair) silenceHasHealed() bool { return !r.Attempt.Drained && r.needsNoStep() }

// reportIfOff tells of the machine's going off, if the next phase is the first that follows it.
func (r *repair) reportIfOff(next records.RebootPhase) {
	wasGoingDown := r.Attempt.Reboot.Phase != records.RebootReleasing
	isOff := next == records.RebootReleasing || next == records.RebootSwitchingOn
	if wasGoingDown && isOff && !r.run.step.untouched {
		r.report(poweredOff, "a repair: "+r.Attempt.Title)
	}
}

func (r *repair) hasRebooted() bool {
	bootID := r.node.Object.BootID
	return bootID != "" && bootID != r.Attempt.BootID && r.powerIsSteady()
}

// powerIsSteady reports whether no request is on its way, and the machine is not known to be off or going off.
func (r *repair) powerIsSteady() bool {
	state := r.powerState()
	return r.switching[r.name] == nil && !r.switchingOn() && state != power.Off && state != power.Changing
}

// cannotReboot says why the node's devices must not be switched; "" if they may.
func (r *repair) cannotReboot() string {
	if r.watchdogIsSwitch() {
		return r.canResetByWatchdog()
	}
	if !r.identity.identified || r.identity.flaw != "" {
		return cmp.Or(r.identity.detail, "its devices have not answered")
	}
	return ""
}

func (rebootStep) callOff(r *repair) bool {
	r.cancelStepRequest()
	reboot := r.Attempt.Reboot
	if r.run.step.untouched || len(reboot.Devices) == 0 || reboot.Phase == records.RebootBooting {
		return true
	}
	// To switch on a machine that is still shutting down would do nothing, and leave it off.
	if reboot.Phase == records.RebootShuttingDown && r.powerState() != power.Off && r.now().Before(r.shutdownEnds()) {
		return false
	}
	if r.safeguardCheck().confirmedOff() == nil {
		r.orderPowerOn(r.name, reboot.Devices, "its reboot is called off")
	}
	return true
}

// rebootPhase returns the phase of the reboot that is under way in a repair; "" if there is none.
func rebootPhase(repair records.RepairProgress) records.RebootPhase {
	if repair.Stage != records.RepairInStep {
		return ""
	}
	return repair.Attempt.Reboot.Phase
}

// rebootMayHaveItOff reports whether a repair may have the machine off, or on its way there.
func rebootMayHaveItOff(repair records.RepairProgress) bool {
	phase := rebootPhase(repair)
	return phase != "" && phase != records.RebootBooting && phase != records.RebootResetting
}
