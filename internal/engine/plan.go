package engine

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/rules"
)

// replan judges a node, has the rules make its plan, and puts that into effect.
func (e *Engine) replan(n *node) {
	if n.gone {
		return
	}
	silence := e.liveness.Judge(n.Node)
	e.degraded.Judge(&n.badTime)
	e.conditions.Judge(&n.timing, n.Node.Node, e.leading())
	e.fencing.Judge(n.Node, n.timing.Verdict().Fence)
	view := e.viewOf(n)
	view.Silence, view.Holds = silence, e.holds.On(n.Node)
	if n.plan == nil {
		n.plan = &rules.Plan{}
	}
	rules.Make(view, n.plan)

	inTrouble := n.Object.Unhealthy() || len(n.Clocks) > 0 || view.Degraded.Degraded || n.timing.Timing() || n.plan.Fencing.Step != ""
	e.adopt(n, n.plan)
	if held := n.plan.Outlook().Held; e.leading() && n.notice.Follow(held, inTrouble, e.sight, &n.plan.Again) {
		e.emit(journal.Transition{Kind: journal.Held, Node: n.Object, Hold: held})
	}
	e.timers.set(n, n.plan.Again.At)

	if inTrouble || n.Quiet() || rules.LeftOutOfService(n.Object) || !n.timer.at.IsZero() || n.plan.Failure != "" {
		e.troubled[n.Name], e.publisher.changed = n, true
		return
	}
	e.publisher.changed = e.publisher.changed || e.troubled[n.Name] != nil
	if delete(e.troubled, n.Name); len(n.plan.Intents) == 0 {
		n.plan = nil
	}
}

// viewOf returns a View but for the verdicts that only planning needs. It lasts until the next call.
func (e *Engine) viewOf(n *node) *rules.View {
	podsUnknown, _ := e.following.Unknown(n.Name)
	e.view = rules.View{
		Coverage: e.following.Coverage(n.Name), PodsUnknown: podsUnknown, Traffic: e.traffic,
		Fence: e.fencing.VerdictOn(n.Node), SwitchTurn: e.fencing.HasTurn(n.Node), Volumes: e.volumes,
		Conditions: n.timing.Verdict(), PoliciesRead: e.holds.Policies.Read(),
		Node: n.Node, Degraded: e.degraded.Verdict(&n.badTime), Seat: &n.seat,
		Manager: &e.settings, Sight: e.sight, Zones: e.zones, Now: e.sight.Now(), LedSince: e.holds.Handover.Began(),
		LeaseShown: e.liveness.Shown(n.Node), PauseFresh: e.holds.Pause.Fresh(),
		InheritedWait: e.holds.Handover.BudgetWait(n.Name), Troubled: len(e.troubled),
	}
	return &e.view
}

// adopt does all that a plan asks for, short of sending.
func (e *Engine) adopt(n *node, plan *rules.Plan) {
	e.following.Want(n.Name, plan.PodsMatter)
	if plan.WantsServices {
		e.traffic.Want()
	}
	e.adoptFencing(n, plan)
	e.zones.Queue(&n.seat, plan.Lines)
	if plan.Pace != nil && n.seat.SetPace(*plan.Pace) {
		e.touchAll(e.troubled)
	}
	if plan.AwaitsPause {
		e.awaitingPause[n.Name] = n
	}
	for class, sends := range plan.Sends {
		if sends && !n.queued[class] {
			n.queued[class] = true
			e.sender.queues[class].Push(n)
		}
	}
	for _, pod := range plan.Doomed {
		pod.Doomed = true
	}
	for _, pod := range plan.Reprieved {
		if pod.Doomed = false; e.settings.TaintEviction && !pod.Terminating {
			pod.Reprieve()
			e.emit(journal.Transition{Kind: journal.EvictionCancelled, Node: n.Object, Pod: pod.Pod})
		}
	}
	e.countBudgetWaits(n, plan)
}

// countBudgetWaits counts time for the pods that we may evict now, and for no others.
func (e *Engine) countBudgetWaits(n *node, plan *rules.Plan) {
	for _, pod := range n.Pods {
		if budget := &pod.Attempts().Budget; budget.Counting {
			budget.Waited, budget.Counting = budget.By(e.sight), false
		}
	}
	if n.Settings.BudgetWait == 0 {
		return
	}
	for _, intent := range plan.Intents {
		if intent.Pod == nil || !intent.Deadline.Set() {
			continue
		}
		a := intent.Pod.Note()
		a.Budget.Waited, a.Budget.Since = intent.Waited, e.sight.Stamp()
		a.Budget.Counting = !a.Budget.Unanswered && a.Read.Failures+n.Attempts().Read.Failures == 0
		if a.OverBudget && intent.Send != action.EvictPod {
			a.Forgive()
			e.touch(n)
		}
	}
}
