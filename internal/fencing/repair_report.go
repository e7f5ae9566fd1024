package fencing

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// UnderRepair is the type of the condition that a Node has during its repair.
const UnderRepair v1.NodeConditionType = "UnderRepair"

// What a repair will do next. Most get their text from the step that is to come.
var (
	stepBeginRepair     = nextStep{code: "repair"}
	stepDrain           = nextStep{code: "repair_drain"}
	stepTakeStep        = nextStep{code: "repair_step"}
	stepFinishStep      = nextStep{code: "repair_finish_step"}
	stepAwaitHealth     = nextStep{code: "repair_check"}
	stepReturnToService = nextStep{code: "repair_return", text: "return it to service"}
	stepEndRepair       = nextStep{code: "repair_end", text: "end its repair"}
	stepAwaitOperator   = nextStep{code: "repair_failed", text: "do no more: the repair has given up"}
)

// nextStepTitle names the step that is to come, in words such as "reboot, attempt 2 of 2".
func (r *repair) nextStepTitle() string {
	if !r.hasStepLeft() {
		return "give up"
	}
	action := r.settings.Steps[r.StepsTaken].Action
	verb := repairSteps[action].verb()
	if action == api.DeleteNode {
		return verb
	}
	attempt, attempts := 0, 0
	for i, step := range r.settings.Steps {
		if step.Action == action {
			attempts++
		}
		if i == r.StepsTaken {
			attempt = attempts
		}
	}
	return fmt.Sprintf("%s, attempt %d of %d", verb, attempt, attempts)
}

func (r *repair) describeRepairToCome() string {
	switch {
	case !r.hasStepLeft():
		return "taint it, and give up repairing it"
	case r.missed():
		return "repair it: " + r.nextStepTitle()
	}
	return "repair it: drain, then " + r.nextStepTitle()
}

// unlessHealthy is what follows if the node does not pass the check in time.
func (r *repair) unlessHealthy(held *records.Hold) nextStep {
	next := stepAwaitHealth.saying(r.nextStepTitle() + ", unless it is healthy by then")
	if held != nil {
		return next.heldBy(held)
	}
	return next.expectedAt(r.Deadline).because(r.notHealthy())
}

func (r *repair) describeCure() string {
	if r.Attempt.Title == "" {
		return "it is healthy, and needed no step"
	}
	return "it is healthy after this step: " + r.Attempt.Title
}

// conditionWriter keeps the Node's UnderRepair condition in step with its repair.
type conditionWriter struct {
	// written is the condition as this process last wrote it, and writtenAt when.
	written   v1.NodeCondition
	writtenAt time.Time
	inFlight  bool
	retry     backoff
}

func (m *machine) hasRepairCondition() bool {
	return slices.ContainsFunc(m.node.Object.Conditions, func(c kube.Condition) bool { return c.Type == UnderRepair })
}

// wantedCondition returns the zero value for a node that is in service.
func (r *repair) wantedCondition() v1.NodeCondition {
	if !r.Stage.OutOfService() {
		return v1.NodeCondition{}
	}
	message := "Under repair because " + r.Reason + "."
	if r.Stage == records.RepairFailed {
		message += " The repair has given up: " + r.Problem + "."
	} else if r.Attempt.Title != "" {
		message += " Latest step: " + r.Attempt.Title + "."
	}
	reason := string(r.Stage)
	if r.Stage == records.RepairInStep {
		reason = r.step().reason()
	}
	return v1.NodeCondition{
		Type:               UnderRepair,
		Status:             v1.ConditionTrue,
		Reason:             reason,
		Message:            message,
		LastTransitionTime: metav1.NewTime(r.Began),
	}
}

// writeCondition informs people. No step rests on the condition, since a kubelet may write it too.
func (r *repair) writeCondition() {
	w := &r.run.condition
	// A leader may have written the condition, and died before it could record the repair.
	matters := r.Stage.OutOfService() || r.hasRepairCondition()
	if !matters || w.inFlight {
		return
	}
	wanted := r.wantedCondition()
	asWanted := r.hasRepairCondition() == r.Stage.OutOfService()
	if wanted == w.written && asWanted {
		return
	}
	// Our watch needs a moment to show a write, and somebody may be undoing it.
	const rest = 10 * time.Second
	due := w.retry.notBefore
	if wanted == w.written {
		due = kube.Later(due, w.writtenAt.Add(rest))
	}
	if r.now().Before(due) {
		r.requeueAt(due)
		return
	}

	w.inFlight = true
	node := r.node.Object
	r.start(&engine.Job{
		Name: JobSetRepairCondition,
		Node: r.name,
		Do:   func(ctx context.Context) error { return r.backend.SetRepairCondition(ctx, node, wanted) },
		Done: func(err error) {
			w.inFlight = false
			w.retry.record(err, r.now())
			if err == nil {
				w.written = wanted
				w.writtenAt = r.now()
			}
			r.Enqueue(r.name)
		},
	})
}

// What happens in a repair, and how the log, the events and the history tell it.
var (
	repairStarted = &journal.Definition{
		Code:    "repair_started",
		Log:     logs("A repair begins", "reason"),
		Event:   event(v1.EventTypeWarning, "RepairStarted", "Node is taken out of service for repair: "),
		History: records.RepairStarted,
	}
	repairStepBegan = &journal.Definition{
		Code:    "repair_step",
		Log:     logs("A step of a repair begins", "step"),
		Event:   event(v1.EventTypeNormal, "RepairStepStarted", "Repair takes a step: "),
		History: records.RepairStepTaken,
	}
	repairStepFailed = &journal.Definition{
		Code:    "repair_step_failed",
		Log:     logs("A step of a repair has not cured the node", "result"),
		Event:   event(v1.EventTypeWarning, "RepairStepFailed", "Step has not cured the node: "),
		History: records.RepairStepFailed,
	}
	repairSucceeded = &journal.Definition{
		Code:    "repair_succeeded",
		Log:     logs("A repair has succeeded", "result"),
		Event:   event(v1.EventTypeNormal, "RepairSucceeded", "Repair has succeeded: "),
		History: records.RepairSucceeded,
	}
	repairFailed = &journal.Definition{
		Code:    "repair_failed",
		Log:     logsProblem("A repair has given up"),
		Event:   event(v1.EventTypeWarning, "RepairFailed", "Repair has given up: "),
		History: records.RepairGivenUp,
	}
	repairReset = &journal.Definition{
		Code:    "repair_reset",
		Log:     logs("A repair's attempts are forgotten", "order"),
		Event:   event(v1.EventTypeNormal, "RepairReset", "Repair's attempts are forgotten: "),
		History: records.RepairReset,
	}
	repairCalledOff = &journal.Definition{
		Code:    "repair_called_off",
		Log:     logs("A repair is called off", "reason"),
		Event:   event(v1.EventTypeNormal, "RepairCalledOff", "Repair is called off: "),
		History: records.RepairCalledOff,
	}

	nodeDeletion        = newAPIRequestKinds(JobDeleteNode, "Deleted node", "delete node")
	remediationCreation = newAPIRequestKinds(JobRemediate, "Created remediation", "create remediation")
)

// apiRequestKinds are the ways in which a step's request to the API server can end.
type apiRequestKinds struct{ done, pretended, failed journal.Kind }

func newAPIRequestKinds(job, done, toDo string) apiRequestKinds {
	return apiRequestKinds{
		done:      &journal.Definition{Code: job, Log: logs(done, "step"), Action: job},
		pretended: &journal.Definition{Code: "would_" + job, Log: logs("Dry run: would "+toDo, "step"), Action: job},
		failed:    &journal.Definition{Code: job + "_failed", Log: logsFailure("Could not " + toDo), Action: job},
	}
}

func (k apiRequestKinds) of(err error, dryRun bool) journal.Kind {
	switch {
	case err != nil:
		return k.failed
	case dryRun:
		return k.pretended
	}
	return k.done
}
