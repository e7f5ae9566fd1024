package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Wiring takes in a look at the device file.
func (e *Engine) Wiring(now time.Time, wiring power.Wiring) {
	e.monitor.SetTime(now)
	e.fencing.SetWiring(wiring)
	e.enqueueAll(e.nodes)
}

// MaySwitchOff reports whether a power-off that is on its way is still right. The caller must stop one that is not.
func (e *Engine) MaySwitchOff(name string) bool {
	n := e.nodes[name]
	if n == nil || n.plan == nil || n.plan.Spared || !n.Settings.PowersOff() {
		return false
	}
	// Once one feed has gone off, the answers are no longer those that it began with.
	held := n.plan.Fencing.Held
	return e.fencing.VerdictOn(n.TrackedNode).Cut.Stage == power.Intended && (held == nil || held.Cause == records.Unconfirmed)
}

// overtakenByProof reports whether a power-off has worked, whatever became of a slow device's answer.
func (e *Engine) overtakenByProof(request action.Request) bool {
	if request.Kind != action.PowerOff {
		return false
	}
	n := e.nodes[request.Node.Name]
	return n != nil && e.fencing.VerdictOn(n.TrackedNode).Cut.Stage == power.Proved
}

func (e *Engine) switchDone(n *node, result action.Result) {
	e.fencing.Switched(n.TrackedNode, result)
	if n.failedOff = nil; result.Kind == action.PowerOff && result.Outcome == action.Lost {
		n.failedOff = &result
	}
}

// tellFailedOff tells of a power-off that is proved after its request had failed.
func (e *Engine) tellFailedOff(n *node) {
	switch cut := e.fencing.VerdictOn(n.TrackedNode).Cut; {
	case n.failedOff == nil || cut.Underway() || n.Attempts().Switch.Busy:
		return
	case cut.Stage == power.Proved:
		n.failedOff.Outcome, n.failedOff.Err = action.OK, nil
		e.emit(journal.Transition{Kind: journal.Answered, Node: n.Object, Result: n.failedOff})
	}
	n.failedOff = nil
}

// adoptFencing is the part of adopt that only fencing needs.
func (e *Engine) adoptFencing(n *node, plan *plan.Plan) {
	e.fencing.Remind(n.TrackedNode, plan.AskAt)
	e.tellFailedOff(n)
	if plan.WantsVolumes {
		e.volumes.Want(n.Name)
	}
	e.conditions.Claim(&n.timing, plan.Switching, e.fencing.VerdictOn(n.TrackedNode).Cut.KeepsNodeOut())
	if e.fencing.Queue(n.TrackedNode, plan.Switching && (n.timing.Findings().Place == conditions.Placed || e.fencing.VerdictOn(n.TrackedNode).Cut.Stage == power.Intended)) {
		e.enqueueAll(e.troubled)
	}
	if held := plan.Fencing.Held; e.leading() && n.fenceNotice.Follow(held, plan.Fencing.Step != "", e.monitor, &plan.RequeueAt) {
		e.emit(journal.Transition{Kind: journal.FencingHeld, Node: n.Object, Hold: held})
	}
}

func (e *Engine) describeMachines() []records.Machine {
	machines := e.fencing.Describe()
	for i := range machines {
		if m, n := &machines[i], e.troubled[machines[i].Node]; n != nil {
			next := n.plan.Fencing
			m.Step, m.Next, m.NextAt, m.Held = string(next.Step), next.Words(), next.At.Round(time.Second), next.Held
		}
	}
	return machines
}
