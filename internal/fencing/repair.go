package fencing

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// This file and the others named repair*.go bring a broken node back into service:
//
//	Draining ──▶ Waiting ──▶ InStep ──▶ Checking ──▶ Recovering ──▶ Returning ──▶ Returned
//	   ▲                                   │             │                           │
//	   └───────── the next step ───────────┴─────────────┴───────────────────────────┘
//
// A repair ends as Failed when there is no next step, or when the drain times out.
//
//   - repair_start.go says when a repair begins, and repair_orders.go takes an operator's orders.
//   - repair_stages.go has a function for each stage, which returns the next.
//   - repair_step.go has what all steps share, and repair_safeguards.go what holds them. Each has a file of its own.
//   - repair_check.go says whether the node is healthy, and lets its detector back in.
//   - repair_report.go tells of it all, and workable.go finds steps that could not work.

// repairPeriod is how often a node under repair is looked at, since it waits for much that tells us nothing.
const repairPeriod = 2 * time.Second

// repairRun is what this process knows of a repair, beyond the record.
type repairRun struct {
	// notReadySince and healthySince are zero while the node is otherwise.
	notReadySince, healthySince time.Time
	// followed says that this process has reconciled the repair before.
	followed  bool
	step      stepRun
	standIn   standInWatch
	condition conditionWriter
}

// repair is one look at a node's repair.
type repair struct {
	*machine
	*records.RepairProgress
	run      *repairRun
	settings *policy.Repair
	identity identity
	// next is what the stage says of itself, for the status.
	next nextStep
}

// followRepair moves a node's repair on, or begins one.
func (m *machine) followRepair(identity identity) nextStep {
	r := &repair{
		machine:        m,
		RepairProgress: &m.record.Repair,
		run:            &m.repair,
		settings:       m.node.Settings.Repair,
		identity:       identity,
	}
	if r.settings == nil && r.Stage == "" {
		r.takeOrder()
		return nextStep{}
	}
	if r.settings == nil && r.Stage.OutOfService() {
		r.endWithoutPolicy()
	} else {
		r.resume()
		r.takeOrder()
		r.advance()
	}
	r.runErrands()
	r.writeCondition()
	return r.next
}

// advance takes one stage further at most, and has the node reconciled again if it did.
func (r *repair) advance() {
	if r.Stage.OutOfService() {
		r.noteSymptoms()
		r.countDaemonPods()
	}
	r.enter(r.runStage())
}

// resume gives a repair that an earlier leader began the time to show how it stands.
func (r *repair) resume() {
	clockRuns := r.Stage.OutOfService() && !r.Deadline.IsZero() && r.ClockStopped.IsZero()
	if !r.run.followed && clockRuns {
		r.Deadline = kube.Later(r.Deadline, r.now().Add(r.node.Grace()))
	}
	r.run.followed = true
}

// endWithoutPolicy calls a repair off whose policy has gone. A policy that is invalid, or cannot be read, has not.
func (r *repair) endWithoutPolicy() {
	r.requeueAt(r.now().Add(repairPeriod))
	r.next = stepEndRepair
	if held := r.coreHold(); held != nil {
		r.next = stepEndRepair.heldBy(held)
		return
	}
	if r.Stage == records.RepairInStep {
		ended := r.step().callOff(r)
		if !ended {
			return
		}
	}
	r.report(repairCalledOff, "its policy no longer has repair")
	r.enter(records.RepairReturning)
}

// runErrands asks the core for the taint and the pods that the stage needs. Only draining asks for the drain.
func (r *repair) runErrands() {
	if !r.Stage.OutOfService() {
		return
	}
	errands := &r.needs.errands
	errands.Reason = "it is under repair: " + r.Reason
	errands.Unhealthy = plan.AddTaintNow
	if r.Stage == records.RepairFailed {
		return
	}
	errands.WatchPods = true
	if r.letsDetectorIn() {
		errands.Unhealthy = r.admitDaemonSets()
	}
	r.requeueAt(r.now().Add(repairPeriod))
}

// timedOut reports whether the stage's time is up. Time in which something holds the repair back does not count.
func (r *repair) timedOut(held *records.Hold) bool {
	now := r.now()
	if held != nil {
		if r.ClockStopped.IsZero() {
			r.ClockStopped = now
		}
		return false
	}
	if !r.ClockStopped.IsZero() {
		r.Deadline = r.Deadline.Add(now.Sub(r.ClockStopped))
		r.ClockStopped = time.Time{}
	}
	r.requeueAt(r.Deadline)
	return !now.Before(r.Deadline)
}

// allow gives the stage so much time from now.
func (r *repair) allow(length time.Duration) {
	r.Deadline = r.now().Add(length)
	r.ClockStopped = time.Time{}
}

// awaitsRepair reports whether the node is expected to be down, because a step has been taken and has yet to
// show its result. Nothing else switches its machine off meanwhile.
func (m *machine) awaitsRepair() bool {
	stage := m.record.Repair.Stage
	return stage == records.RepairInStep || stage == records.RepairChecking
}

// keepRepairTaint is for as long as we cannot tell whether the node is under repair.
func (m *machine) keepRepairTaint() {
	if m.node.Settings.Repair != nil && m.hasRepairCondition() {
		m.needs.errands.Unhealthy = plan.KeepTaint
	}
}
