package fencing

import (
	"cmp"
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// stepsRemembered is how long after its return a node that breaks again goes on with the next step.
const stepsRemembered = 24 * time.Hour

// runStage does the work of the present stage, and returns the next one, which may be the same.
func (r *repair) runStage() records.RepairStage {
	switch r.Stage {
	case records.RepairDraining:
		return r.draining()
	case records.RepairWaiting:
		return r.waiting()
	case records.RepairInStep:
		return r.inStep()
	case records.RepairChecking:
		return r.checking()
	case records.RepairRecovering:
		return r.recovering()
	case records.RepairReturning:
		return r.returning()
	case records.RepairFailed:
		r.next = stepAwaitOperator.because(r.Problem)
		return records.RepairFailed
	}
	return r.inService()
}

// enter does what belongs to the start of a stage. It does nothing if the repair is in that stage already.
func (r *repair) enter(stage records.RepairStage) {
	if stage == r.Stage {
		return
	}
	r.Stage = stage
	r.Enqueue(r.name)
	switch stage {
	case records.RepairDraining:
		r.allow(r.settings.DrainTimeout)
	case records.RepairInStep:
		r.beginStep()
	case records.RepairRecovering:
		r.run.healthySince = time.Time{}
		// A node that keeps wavering must not stay in this stage for ever.
		r.allow(r.settings.HealthyFor + cmp.Or(r.Attempt.Timeout, r.settings.Steps[0].Timeout))
	case records.RepairReturning:
		r.discardRemediationsOf(r.name)
	case records.RepairReturned:
		*r.RepairProgress = records.RepairProgress{Stage: stage, Began: r.Began, StepsTaken: r.StepsTaken}
		r.allow(stepsRemembered)
	case records.RepairFailed:
		r.Deadline = time.Time{}
		// A person will work on the machine now, and their cordon must protect it again.
		r.Waived = nil
		r.repairsEnded.Failed++
		r.report(repairFailed, r.Problem)
	}
}

// draining has the core move the pods with the Eviction API, which keeps to their budgets.
func (r *repair) draining() records.RepairStage {
	if r.needsNoStep() {
		return records.RepairRecovering
	}
	if !r.hasStepLeft() {
		return r.giveUp("its policy has no further step")
	}
	if r.readyForStep() {
		return records.RepairWaiting
	}
	check := r.safeguardCheck()
	held := cmp.Or(check.coreHolds(), check.underMaintenance())
	r.needs.errands.Drain = held == nil && !r.missed()
	if r.timedOut(held) {
		return r.giveUp(fmt.Sprintf("it could not be drained within %v: %s", r.settings.DrainTimeout, r.notDrained()))
	}
	r.next = stepDrain.saying("drain it, then " + r.nextStepTitle()).heldBy(held)
	if held == nil {
		why := cmp.Or(r.notDrained(), "its heartbeat is late")
		r.next.why = why + "; the repair gives up at " + r.Deadline.UTC().Format("15:04:05 MST")
	}
	return records.RepairDraining
}

// waiting lasts until nothing holds the next step back.
func (r *repair) waiting() records.RepairStage {
	if r.needsNoStep() {
		return records.RepairRecovering
	}
	if !r.hasStepLeft() || !r.readyForStep() {
		return records.RepairDraining
	}
	action := r.settings.Steps[r.StepsTaken].Action
	held := r.heldFromStep(action)
	r.next = stepTakeStep.saying(r.nextStepTitle()).heldBy(held)
	if held != nil {
		r.next.at = held.Until
		r.requeueAt(held.Until)
		return records.RepairWaiting
	}
	if !r.ensureFreshFor(action) {
		return records.RepairWaiting
	}
	return records.RepairInStep
}

// checking waits for the node to be healthy, until its step's timeout.
func (r *repair) checking() records.RepairStage {
	if r.healthy() {
		return records.RepairRecovering
	}
	held := r.coreHold()
	if r.timedOut(held) {
		return r.stepFailed(fmt.Sprintf("after %v, %s", r.Attempt.Timeout, r.notHealthy()))
	}
	r.next = r.unlessHealthy(held)
	return records.RepairChecking
}

// recovering waits until the node has been healthy for healthyFor without a break.
func (r *repair) recovering() records.RepairStage {
	held := r.coreHold()
	timedOut := r.timedOut(held)
	if !r.healthy() {
		r.run.healthySince = time.Time{}
		r.next = r.unlessHealthy(held)
		if found := r.findTrouble(); found.reason != "" && held == nil {
			return r.stepFailed("it has broken again: " + found.reason)
		}
		if timedOut {
			return r.stepFailed("it has not stayed healthy: " + r.notHealthy())
		}
		return records.RepairRecovering
	}

	if r.run.healthySince.IsZero() {
		r.run.healthySince = r.now()
	}
	// We cannot vouch for the time in which we were blind.
	returnsAt := kube.Later(r.run.healthySince, r.Monitor.BlindnessEnded()).Add(r.settings.HealthyFor)
	if r.now().Before(returnsAt) || r.Monitor.Blind() {
		r.requeueAt(returnsAt)
		r.next = stepReturnToService.expectedAt(returnsAt)
		return records.RepairRecovering
	}
	r.repairsEnded.Returned++
	r.report(repairSucceeded, r.describeCure())
	return records.RepairReturning
}

// returning lasts until our condition is off the Node, and our taint too, unless another rule wants that.
func (r *repair) returning() records.RepairStage {
	findings := r.node.Conditions
	// The check has waited for healthyFor already, which stands in for the rule's own time to recover.
	recovered := findings.Phase == conditions.Recovering && r.hasSymptom(findings.Rule.Type)
	lifting := r.hasUnhealthyTaint() && (recovered || findings.Phase == conditions.Clear)
	if lifting {
		r.needs.errands.Unhealthy = plan.LiftTaintNow
	}
	if lifting || r.hasRepairCondition() || r.run.condition.inFlight {
		r.next = stepReturnToService
		r.requeueAt(r.now().Add(repairPeriod))
		return records.RepairReturning
	}
	return records.RepairReturned
}

// stepFailed goes on from a step that has not cured the node.
func (r *repair) stepFailed(why string) records.RepairStage {
	if r.Attempt.Title != "" {
		why = r.Attempt.Title + ": " + why
		r.report(repairStepFailed, why)
	}
	// An order is good for one step. Each further one is harsher, and needs a node that is seen to be broken.
	ordered := r.Ordered
	r.Ordered = false
	if ordered && r.healthy() {
		return r.giveUp("it seems healthy, so no further step is taken; " + why)
	}
	return r.escalate(why)
}

// escalate prepares for the next step, or gives up if there is none.
func (r *repair) escalate(why string) records.RepairStage {
	if !r.hasStepLeft() {
		return r.giveUp("no step is left; " + why)
	}
	return records.RepairDraining
}

func (r *repair) giveUp(why string) records.RepairStage {
	r.Problem = fmt.Sprintf("%.*s", records.LongestReason, why)
	return records.RepairFailed
}

func (r *repair) hasStepLeft() bool { return r.StepsTaken < len(r.settings.Steps) }

// needsNoStep reports whether the node has got well by itself.
func (r *repair) needsNoStep() bool { return !r.Ordered && r.healthy() }
