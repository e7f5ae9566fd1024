package fencing

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// powerOffAttempt is what this process knows of a power-off, beyond the record.
type powerOffAttempt struct {
	// began is that of the intent, if this process recorded it. Only then do we know of every request.
	began time.Time
	// sent says that a request has left, and accepted that the devices took one.
	sent, accepted bool
	// request is the one on its way, or nil.
	request *engine.Job
	retry   backoff
}

// powerOffCause is why a machine is to be switched off.
type powerOffCause struct {
	byRule bool
	reason string
	// due says that its time has come, and at is when it will, if that is known.
	due bool
	at  time.Time
}

// followPowerOff switches off a machine that hangs, or that a condition rule gives up on. The intent
// is recorded first. Each request then passes all the checks again, so an intent alone switches nothing.
func (m *machine) followPowerOff(identity identity, found proof) nextStep {
	m.advancePowerOffStage()
	stage := m.record.PowerOff.Stage
	cause, wanted := m.powerOffCause()
	if !wanted || found.lastKnownOff() || m.hasOurTaint() || stage == records.Proved {
		m.cancelPowerOff()
		return nextStep{}
	}
	if stage == records.Intended && m.powerOff.accepted {
		return stepAwaitProof
	}

	check := powerOffCheck{machine: m, identity: identity, cause: cause}
	if held := check.nodeHold(); held != nil {
		m.cancelPowerOff()
		m.requeueAt(held.Until)
		return stepSwitchOff.heldBy(held)
	}
	if !cause.due {
		m.cancelPowerOff()
		m.requeueAt(cause.at)
		return stepSwitchOff.expectedAt(cause.at)
	}
	if held := check.doubtHold(); held != nil {
		m.cancelPowerOff()
		m.requeueAt(held.Until)
		return stepSwitchOff.heldBy(held)
	}
	if m.switching[m.name] != nil || stage == records.Unproved {
		return stepSwitchOff
	}
	// Once a request has left, one feed may be off already, so these only keep a request from starting.
	if held := check.startHold(); held != nil {
		return stepSwitchOff.heldBy(held)
	}
	if m.powerOff.retry.waiting(m.now()) {
		m.requeueAt(m.powerOff.retry.notBefore)
		return stepSwitchOff
	}
	if !m.ensureFresh(len(m.devices) > 0, check.triesKubelet()) {
		return stepSwitchOff
	}
	if stage != records.Intended {
		m.recordIntent(cause)
	} else if m.intentIsStored() {
		m.sendPowerOff()
	}
	return stepSwitchOff
}

// powerOffCause says why the machine is to be switched off, and whether there is any such reason.
func (m *machine) powerOffCause() (cause powerOffCause, wanted bool) {
	settings := m.node.Settings
	if !settings.PowersOff() || m.awaitsRepair() {
		return powerOffCause{}, false
	}
	rule := m.ruleForPowerOff()
	late := m.node.State() >= liveness.Late
	// A node that waits for its rule's maxAffected may still be switched off for its silence.
	if rule != nil && (m.node.Conditions.Place == conditions.Placed || !late) {
		reason := fmt.Sprintf("%s has been %s for %v or more (policy %s)",
			rule.Type, rule.Status, rule.For, settings.Policy)
		return powerOffCause{byRule: true, reason: reason, due: m.node.Conditions.Place != conditions.Undecided}, true
	}
	if !late {
		return powerOffCause{}, false
	}

	threeRenewals := m.threeRenewals()
	allowed := max(m.node.Grace()+settings.Fencing.After, threeRenewals)
	cause.reason = fmt.Sprintf("it is On, and has been silent for over %v", allowed)
	at := kube.Later(m.now().Add(m.node.Countdown.Left+settings.Fencing.After), m.afterSilenceOf(threeRenewals))
	if at.After(m.now()) {
		cause.at = at
		return cause, true
	}
	cause.due = m.node.State() == liveness.Confirmed && m.node.Object.Ready == v1.ConditionUnknown
	return cause, true
}

// threeRenewals is the least silence before a power-off, however short the grace period.
// The last of the three must be 20% overdue, as the first must for proof.
func (m *machine) threeRenewals() time.Duration { return m.renewalInterval() * 16 / 5 }

// ensureFresh reports whether all that a power-off rests on is fresh, and asks for what is not.
func (m *machine) ensureFresh(asksDevices, triesKubelet bool) bool {
	now := m.now()
	slowOnesFresh := true
	if asksDevices && !m.asking.fresh(now) {
		m.needs.freshAnswer = true
		slowOnesFresh = false
	}
	if triesKubelet && !m.kubelet.fresh(now) {
		m.tryKubelet(0)
		slowOnesFresh = false
	}
	if !slowOnesFresh {
		return false
	}
	// These are quick, so they come last. The Node has the labels, the cordon and the conditions.
	errands := &m.needs.errands
	errands.ReadNode = !m.node.Attempts().Read.Shows(time.Time{}, now)
	errands.ReadPause = !m.node.PauseFresh
	leaseFresh := m.node.Attempts().LeaseRead.Shows(time.Time{}, now) || m.Monitor.LeasesListedSince(time.Time{})
	errands.ReadLease = errands.ReadLease || !leaseFresh
	return leaseFresh && !errands.ReadNode && !errands.ReadPause
}

func (m *machine) recordIntent(cause powerOffCause) {
	intent := records.PowerOffProgress{
		Stage:   records.Intended,
		Began:   m.now(),
		Reason:  cause.reason,
		Devices: m.deviceIDs(),
		ByRule:  cause.byRule,
		PowerOn: m.node.Settings.Fencing.PowerOn,
	}
	for _, d := range m.devices {
		if d.saysOn() {
			intent.WereOn = append(intent.WereOn, d.ID)
		}
	}
	m.record.PowerOff = intent
	m.powerOff = powerOffAttempt{began: intent.Began}
}

func (m *machine) intentIsStored() bool {
	stored := m.store.saved.Nodes[m.name].PowerOff
	return stored.Stage == records.Intended && stored.Began.Equal(m.record.PowerOff.Began)
}

func (m *machine) sendPowerOff() {
	if m.watchdogIsSwitch() {
		m.switchOffByWatchdog()
		return
	}
	attempt := &m.powerOff
	reason := m.record.PowerOff.Reason
	attempt.sent = true
	attempt.request = m.switchPower(m.name, m.wiredDevices(), power.Off, func(err error) {
		calledOff := attempt.request == nil
		attempt.request = nil
		attempt.retry.record(err, m.now())
		attempt.accepted = err == nil
		if err == nil || !calledOff {
			m.reportSwitch(m.node.Object, power.Off, reason, err)
		}
	})
}

// cancelPowerOff stops a request that is on its way. A slow device may not have acted yet.
func (m *machine) cancelPowerOff() {
	if request := m.powerOff.request; request != nil {
		m.powerOff.request = nil
		m.cancelJob(request)
	}
}

// advancePowerOffStage moves the power-off that is under way on to its next stage.
func (m *machine) advancePowerOffStage() {
	progress := &m.record.PowerOff
	m.forgetOldPowerOff()
	if progress.Stage == none {
		return
	}
	if m.node.Settings.PowersOff() {
		progress.PowerOn = m.node.Settings.Fencing.PowerOn
	}
	facts := m.powerOffFacts()
	next := facts.nextStage(progress.Stage)
	inherited := !m.powerOff.began.Equal(progress.Began)
	if m.powerOff.accepted || next == records.Proved || inherited && next != records.Intended {
		m.record.SwitchedOff = progress.Began
	}
	if next == records.Proved && progress.Stage != records.Proved {
		// Only an Off says that a request has worked, whatever its answer was.
		m.report(poweredOff, progress.Reason)
	}
	if next == none && progress.Stage != records.Restarted && facts.leftOff() {
		m.report(leftOff, "we tried to switch it off, and its devices did not say Off within two minutes")
	}
	progress.Stage = next
	if next == none {
		*progress = records.PowerOffProgress{}
		m.powerOff.accepted = false
	}
}

// forgetOldPowerOff drops the time of the last power-off once that no longer forbids another.
func (m *machine) forgetOldPowerOff() {
	if m.record.SwitchedOff.IsZero() {
		return
	}
	rested := m.record.SwitchedOff.Add(restBetweenPowerOffs)
	m.requeueAt(rested)
	if !m.now().Before(rested) {
		m.record.SwitchedOff = time.Time{}
	}
}

func (m *machine) powerOffFacts() powerOffFacts {
	progress := m.record.PowerOff
	now := m.now()
	ends := progress.Began.Add(intentLifetime)
	m.requeueAt(ends)
	m.requeueAt(progress.Began.Add(restBetweenPowerOffs))
	offSince := m.allOffSince()
	if m.watchdogIsSwitch() && m.awaitsReset() {
		offSince = m.watchdog.reset.proved
	}
	heard := m.heardSince(progress.Began) && !m.missed()

	var facts powerOffFacts
	facts.mayHaveSent = m.powerOff.sent || !m.powerOff.began.Equal(progress.Began)
	facts.calledOff = heard
	if progress.ByRule {
		facts.calledOff = m.ruleForPowerOff() == nil
	}
	facts.expired = !now.Before(ends)
	stillOn := m.powerState() == power.On && !m.asking.asked.Before(ends.Add(-freshFor)) && m.switching[m.name] == nil
	facts.settled = facts.expired && (stillOn || heard || now.Sub(progress.Began) >= restBetweenPowerOffs)
	facts.off = !offSince.IsZero()
	facts.offInTime = facts.off && offSince.Before(ends)
	// A node that lived until its power was cut has not missed a renewal yet, so its heartbeat must follow the Off.
	heardAfterOff := heard && m.heardSince(m.deviceProof.lastOff.Add(m.inTransit()))
	facts.running = m.powerState() == power.On || heardAfterOff && !facts.off
	facts.ready = heard && m.heardSince(m.deviceProof.lastOff) && m.node.Object.Ready == v1.ConditionTrue
	if progress.Stage == records.Unproved && !facts.expired {
		m.needs.freshAnswer = true
	}
	return facts
}

// switchedOffByUs reports whether a device's Off follows our own switching from On.
func (m *machine) switchedOffByUs(d *device) bool {
	if repair := m.record.Repair; rebootPhase(repair) == records.RebootReleasing {
		if slices.Contains(repair.Attempt.Reboot.WereOn, d.ID) && !m.repair.step.untouched {
			return true
		}
	}
	return m.record.PowerOff.Stage == records.Proved && slices.Contains(m.record.PowerOff.WereOn, d.ID)
}
