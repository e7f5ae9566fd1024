package fencing

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// repairStep is one kind of cure. A new one is a file, a line in repairSteps, and a value of api.RepairAction.
type repairStep interface {
	// verb says what the step does, for people, and reason is that of the Node's condition meanwhile.
	verb() string
	reason() string
	// advance does what is due. It sends a request only if maySend allows that.
	advance(*repair) stepState
	// callOff ends a step that is not done, and leaves the machine with power. It reports whether it has finished.
	callOff(*repair) bool
}

var repairSteps = map[api.RepairAction]repairStep{
	api.Reboot:     rebootStep{},
	api.Remediate:  remediateStep{},
	api.DeleteNode: deleteNodeStep{},
}

// stepState is how a step stands. The zero value is a step that is under way.
type stepState struct {
	done, failed bool
	// why says what the step waits for, or why it has failed.
	why string
}

// stepRun is what this process knows of a step, beyond the record.
type stepRun struct {
	// untouched says that this process has begun the step and has sent nothing, so that it can still be taken back.
	untouched bool
	// held is what keeps the step's next request from being sent, as of this reconcile.
	held *records.Hold
	// request is the one on its way, or nil. accepted is when the last one that succeeded ended.
	request  *engine.Job
	retry    backoff
	accepted time.Time

	remediation remediationPoll
}

func (r *repair) step() repairStep { return repairSteps[r.Attempt.Action] }

// beginStep records the next step. Nothing is sent before that record is stored.
func (r *repair) beginStep() {
	step := r.settings.Steps[r.StepsTaken]
	r.Attempt = records.RepairAttempt{
		ID:       r.name + "@" + r.now().UTC().Format(time.RFC3339Nano),
		Action:   step.Action,
		Title:    r.nextStepTitle(),
		Timeout:  step.Timeout,
		Template: step.Template,
		BootID:   r.node.Object.BootID,
		Drained:  !r.silent(),
	}
	r.StepsTaken++
	r.allow(step.Timeout)
	r.distrustPostings()
	r.run.step = stepRun{untouched: true}
	r.report(repairStepBegan, r.Attempt.Title)
}

// inStep runs a step until it is done, fails or times out.
func (r *repair) inStep() records.RepairStage {
	run := &r.run.step
	if run.untouched && r.mustNotSend() {
		r.step().callOff(r)
		r.StepsTaken--
		return records.RepairDraining
	}
	run.held = nil
	state := r.step().advance(r)
	if state.done {
		r.Ordered = false
		return records.RepairChecking
	}
	held := cmp.Or(run.held, r.coreHold())
	if !state.failed && !r.timedOut(held) {
		r.next = stepFinishStep.saying(r.Attempt.Title).heldBy(run.held).because(state.why)
		return records.RepairInStep
	}

	ended := r.step().callOff(r)
	if !ended {
		return records.RepairInStep
	}
	if state.failed {
		return r.stepFailed(state.why)
	}
	return r.stepFailed(fmt.Sprintf("after %v, %s", r.Attempt.Timeout, state.why))
}

// mustNotSend reports whether the node has got well, has pods again, or is held since its step was recorded.
func (r *repair) mustNotSend() bool {
	return r.needsNoStep() || !r.readyForStep() || r.heldFromStep(r.Attempt.Action) != nil
}

// maySend reports whether the step may send a request now. Each request passes all the checks again, on fresh reads.
func (r *repair) maySend() bool {
	run := &r.run.step
	if run.request != nil {
		return false
	}
	run.held = r.heldFromStep(r.Attempt.Action)
	if run.held != nil || !r.readyForStep() {
		return false
	}
	if run.retry.waiting(r.now()) {
		r.requeueAt(run.retry.notBefore)
		return false
	}
	return r.ensureFreshFor(r.Attempt.Action) && r.attemptIsStored()
}

// attemptIsStored reports whether any later leader would know of the step as it stands.
func (r *repair) attemptIsStored() bool {
	return reflect.DeepEqual(r.store.saved.Nodes[r.name].Repair.Attempt, r.Attempt)
}

// sending notes that a request leaves, and returns what takes in its end.
func (r *repair) sending() (done func(error)) {
	run := &r.run.step
	run.untouched = false
	return func(err error) {
		run.request = nil
		run.retry.record(err, r.now())
		if err == nil {
			run.accepted = r.now()
		}
		r.Enqueue(r.name)
	}
}

// sendOnce has the API server take a step's one request, and reports whether it has. The request may be repeated.
func (r *repair) sendOnce(name string, kinds apiRequestKinds, do func(context.Context) error) bool {
	run := &r.run.step
	if !run.accepted.IsZero() {
		r.Attempt.Accepted = true
	}
	if r.Attempt.Accepted || !r.maySend() {
		return r.Attempt.Accepted
	}
	node, title := r.node.Object, r.Attempt.Title
	done := r.sending()
	run.request = &engine.Job{Name: name, Node: r.name, Do: do}
	run.request.Done = func(err error) {
		r.Emit(journal.Transition{Kind: kinds.of(err, r.Manager.DryRun), Node: node, Detail: title, Err: err})
		done(err)
	}
	r.start(run.request)
	return false
}

// notAccepted says why a request has not been taken yet.
func (r *repair) notAccepted() string {
	if err := r.run.step.retry.err; err != nil {
		return "its request fails: " + err.Error()
	}
	return cmp.Or(r.notDrained(), "its request has not been sent")
}

// cancelStepRequest stops a request that is on its way.
func (m *machine) cancelStepRequest() {
	if request := m.repair.step.request; request != nil {
		m.cancelJob(request)
	}
}
