package agent

import (
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

const (
	// feedPeriod leaves a stall of over 2 s harmless, even with the shortest timeout.
	feedPeriod = watchdog.AskPeriod
	// lateness is how far a device may overrun its timeout before we call it broken.
	lateness = time.Second
	// deviceRest is how long a device that has failed is left alone.
	deviceRest = 30 * time.Second
)

// stage is where the agent is in one epoch:
//
//	idle ──▶ starting ──▶ armed ──▶ disarming ──▶ closing ──▶ idle
//	             │          └────────────┴──▶ revoked
//	             └──▶ closing
//
// From armed on, a write that says Armed may be on its way, whatever the record says now. So only a
// later write, or the end of the record, leads on to closing. Only a reset leads out of revoked.
type stage uint8

const (
	idle stage = iota
	starting
	armed
	disarming
	closing
	revoked
)

// DeviceOp is one thing done to the device. Each but Close feeds it.
type DeviceOp uint8

// The operations.
const (
	Nothing DeviceOp = iota
	Open
	// SetTimeout sets the shortest timeout that the driver accepts, from watchdog.ShortestTimeout up.
	SetTimeout
	Feed
	// Close stops the device, and closes it.
	Close
)

// arming is the agent's present or latest epoch, and its device.
type arming struct {
	stage stage
	// epochs counts those of this process.
	epochs     int
	epoch      string
	resetAfter time.Duration
	timeout    time.Duration
	witnesses  []string

	// open says that this process has the device open, and leftRunning that an earlier one may have left it running.
	open, leftRunning bool
	// fed is a time by which the latest feed was over, and feedDue when the next is due.
	fed, feedDue time.Duration
	outlived     bool
	// failure is the device's latest error, and restsUntil when it may be tried again.
	failure    string
	restsUntil time.Duration
}

// inherit takes over from an earlier process of this boot. We do not feed under its epoch: we disarm, and arm anew.
func (a *Agent) inherit(state watchdog.State) {
	a.outlived = state.Outlived
	if state.Phase == watchdog.Disarmed {
		return
	}
	a.stage = disarming
	a.epoch = state.Epoch
	a.resetAfter = state.ResetAfter
	a.timeout = state.Timeout
	a.witnesses = state.Witnesses
	a.leftRunning = true
	a.fed = a.now
}

// recordIsGone disarms without a write. The manager reads a record again before it takes it for proof.
func (a *Agent) recordIsGone() {
	if a.stage != idle && a.stage != revoked {
		a.stage = closing
	}
}

func (a *Agent) advanceStage() {
	deviceRuns := a.stage == armed || a.stage == disarming || a.stage == revoked
	if deviceRuns && a.timeout > 0 && a.reached(a.fed+a.timeout+lateness) {
		a.outlived = true
	}
	if a.stage == starting && (a.mustEndEpoch() || a.open && !a.hasPermit()) {
		a.stage = closing
	}
	if a.stage == starting && a.timeout > 0 {
		a.stage = armed
	}
	if a.stage == armed && (a.mustEndEpoch() || a.lostWitnesses()) {
		a.stage = disarming
	}
	if a.stage == closing && !a.open && !a.leftRunning {
		a.stage = idle
	}
	if a.stage == idle && a.shouldBeArmed() && a.seesAssignedWitnesses() {
		a.beginEpoch()
	}
	if a.stage == idle && a.reached(a.restsUntil) {
		// The device will not be tried again, so its error would stand for good.
		a.failure = ""
	}
}

func (a *Agent) shouldBeArmed() bool {
	assignment := a.own.Assignment
	wanted := assignment.Arm == watchdog.ArmNow || assignment.Arm == watchdog.ArmWhenNeeded && a.needed
	sound := len(assignment.Witnesses) >= 2 && assignment.ResetAfter >= watchdog.ShortestResetAfter
	leaving := a.stopping || a.own.Dismissed == a.config.Key
	deviceFit := a.device.Problem == "" && !a.outlived && a.reached(a.restsUntil)
	return wanted && sound && !leaving && deviceFit && a.registered
}

// mustEndEpoch reports whether the agent should not be armed, or should be on other terms.
func (a *Agent) mustEndEpoch() bool {
	assignment := a.own.Assignment
	sameTerms := assignment.ResetAfter == a.resetAfter && slices.Equal(assignment.Witnesses, a.witnesses)
	return !a.shouldBeArmed() || !sameTerms && a.seesAssignedWitnesses()
}

// seesAssignedWitnesses reports whether we have their keys. The manager lets us read their records one by one.
func (a *Agent) seesAssignedWitnesses() bool {
	for _, name := range a.own.Assignment.Witnesses {
		if _, seen := a.records[name]; !seen {
			return false
		}
	}
	return true
}

func (a *Agent) beginEpoch() {
	a.epochs++
	a.stage = starting
	a.epoch = fmt.Sprintf("%.16s-%d", a.config.Key, a.epochs)
	a.resetAfter = a.own.Assignment.ResetAfter
	a.witnesses = a.own.Assignment.Witnesses
	a.timeout = 0
	a.permit.begin(a.witnesses, a.now)
}

// nextDeviceOp is the one place that lets anything be done to the device.
func (a *Agent) nextDeviceOp() DeviceOp {
	switch {
	case a.stage == idle || a.stage == revoked:
		return Nothing
	case a.stage == closing && a.open:
		return Close
	case a.stage == closing:
		// The record cannot be revoked any more, so this feed needs no permit.
		return Open
	case !a.hasPermit():
		return Nothing
	case a.stage == starting && a.open:
		return SetTimeout
	case a.stage == starting && a.allWitnessesSaidYes():
		return Open
	case a.open && a.reached(a.feedDue):
		a.feedDue = a.now + feedPeriod
		return Feed
	}
	return Nothing
}

// DeviceDone takes in the result of an operation. The timeout is the one that SetTimeout has set.
func (a *Agent) DeviceDone(now time.Duration, op DeviceOp, timeout time.Duration, err error) {
	a.now = now
	a.leftRunning = false
	if op == Close {
		a.open = false
	}
	if err != nil {
		a.failure = err.Error()
		a.restsUntil = now + deviceRest
		return
	}
	a.fed = now
	switch op {
	case Open:
		a.open = true
	case SetTimeout:
		a.timeout = timeout
		a.failure = ""
		// Feeding in step with asking saves waking up twice.
		a.feedDue = a.permit.askDue
	}
}

// phase returns what the record is to say.
func (a *Agent) phase() watchdog.Phase {
	switch a.stage {
	case starting:
		return watchdog.Arming
	case armed, revoked:
		return watchdog.Armed
	}
	return watchdog.Disarmed
}
