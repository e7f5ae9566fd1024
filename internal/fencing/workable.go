package fencing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/policystatus"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// A step's needs are checked again after this long, and sooner while they are not met.
const (
	stepCheckPeriod        = 5 * time.Minute
	failingStepCheckPeriod = 10 * time.Second
)

// stepCheck is our latest look at what a step needs from the API server: a template, and rights.
type stepCheck struct {
	inFlight bool
	due      time.Time
	problem  string
}

// PolicyProblems implements engine.Fencer. It finds what could never act, before it is needed.
func (c *Controller) PolicyProblems() map[string]policystatus.Problem {
	byPolicy := map[string][]*machine{}
	for _, m := range c.machines {
		if settings := m.node.Settings; settings.PowersOff() || settings.Repair != nil {
			byPolicy[settings.Policy] = append(byPolicy[settings.Policy], m)
		}
	}
	problems := map[string]policystatus.Problem{}
	for _, name := range slices.Sorted(maps.Keys(byPolicy)) {
		machines := byPolicy[name]
		problems[name] = cmp.Or(c.controlPlaneProblem(machines), c.stepProblem(machines))
	}
	return problems
}

// controlPlaneProblem finds a policy that would switch off or repair none of its nodes, since all run the control plane.
func (c *Controller) controlPlaneProblem(machines []*machine) policystatus.Problem {
	isWorker := func(m *machine) bool { return !isControlPlane(m.node.Object) }
	if slices.ContainsFunc(machines, isWorker) {
		return policystatus.Problem{}
	}
	const start = "all its nodes are control-plane nodes, which are never switched off or repaired "
	if !machines[0].node.Settings.PowerLimits().ControlPlane {
		return policystatus.Problem{Reason: api.ReasonOnlyControlPlane, Message: start + "without fencing.controlPlane: true"}
	}
	if len(c.controlPlaneNodes()) < fewestControlPlaneNodes {
		return policystatus.Problem{Reason: api.ReasonOnlyControlPlane, Message: start + "while there are fewer than three"}
	}
	return policystatus.Problem{}
}

// stepProblem names the first step of a policy's repair that cannot work.
func (c *Controller) stepProblem(machines []*machine) policystatus.Problem {
	repair := machines[0].node.Settings.Repair
	if repair == nil {
		return policystatus.Problem{}
	}
	for i, step := range repair.Steps {
		var problem string
		if step.Action == api.Reboot {
			problem = c.rebootProblem(machines)
		} else {
			problem = c.checkStep(step)
		}
		if problem != "" {
			message := fmt.Sprintf("repair.steps[%d] (%s) cannot work: %.*s", i, step.Action, records.LongestReason, problem)
			return policystatus.Problem{Reason: api.ReasonRepairStepCannotWork, Message: message}
		}
	}
	return policystatus.Problem{}
}

// rebootProblem names the nodes that have no device that we may switch.
func (c *Controller) rebootProblem(machines []*machine) string {
	if !c.Manager.HasDevices && machines[0].node.Settings.NeedsDevices() {
		return "the manager runs without --fence-devices"
	}
	var names []string
	for _, m := range machines {
		if m.status.Flaw.Disqualifies() || m.watchdogIsSwitch() && m.status.Watchdog.Flaw != "" {
			names = append(names, m.name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	if first := c.machines[names[0]]; first.watchdogIsSwitch() {
		return fmt.Sprintf("no usable watchdog for %s (%s: %s)", table.Some(names, 3), names[0], first.status.Watchdog.Detail)
	}
	return fmt.Sprintf("no identified fence device for %s (%s: %s)",
		table.Some(names, 3), names[0], c.machines[names[0]].status.Detail)
}

// checkStep returns what the API server last said against a step, and asks again if that is due.
func (c *Controller) checkStep(step policy.RepairStep) string {
	check := cmp.Or(c.stepChecks[step], &stepCheck{})
	c.stepChecks[step] = check
	if check.inFlight || c.now().Before(check.due) {
		return check.problem
	}
	check.inFlight = true
	var problem string
	c.start(&engine.Job{
		Name: JobCheckStep,
		Do: func(ctx context.Context) (err error) {
			problem, err = c.backend.CheckStep(ctx, step)
			return err
		},
		Done: func(err error) {
			check.inFlight = false
			check.due = c.now().Add(failingStepCheckPeriod)
			if err == nil {
				check.problem = problem
			}
			if err == nil && problem == "" {
				check.due = c.now().Add(stepCheckPeriod)
			}
		},
	})
	return check.problem
}
