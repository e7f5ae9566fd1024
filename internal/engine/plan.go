package engine

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// replan judges a node, has the rules make its plan, and puts that into effect.
func (e *Engine) replan(n *node) {
	if n.gone {
		return
	}
	silence := e.liveness.Judge(n.TrackedNode)
	e.degraded.Judge(&n.badTime)
	e.conditions.Judge(&n.timing, n.TrackedNode.NodeInfo, e.leading())
	view := e.viewOf(n)
	view.Silence, view.Holds = silence, e.holds.On(n.TrackedNode)
	n.fenced = e.askFencer(view)
	view.Proof = n.fenced.Proof
	view.Errands = n.fenced.Errands
	if n.plan == nil {
		n.plan = &plan.Plan{}
	}
	plan.Make(view, n.plan)

	inTrouble := n.Object.Unhealthy() || len(n.Clocks) > 0 || view.Degraded.Degraded || n.timing.Timing() || n.fenced.Busy
	e.adopt(n, n.plan)
	if held := n.plan.Outlook().Held; e.leading() && n.notice.Follow(held, inTrouble, e.monitor, &n.plan.RequeueAt) {
		e.emit(journal.Transition{Kind: journal.Held, Node: n.Object, Hold: held})
	}
	n.plan.RequeueAt.Set(view.Now, n.fenced.RequeueAt)
	e.timers.set(n, n.plan.RequeueAt.At)

	if inTrouble || n.Quiet() || plan.LeftOutOfService(n.Object) || !n.timer.at.IsZero() || n.plan.Failure != "" {
		e.troubled[n.Name], e.publisher.changed = n, true
		return
	}
	e.publisher.changed = e.publisher.changed || e.troubled[n.Name] != nil
	if delete(e.troubled, n.Name); len(n.plan.Intents) == 0 {
		n.plan = nil
	}
}

// viewOf returns a View but for the verdicts that only planning needs. It lasts until the next call.
func (e *Engine) viewOf(n *node) *plan.View {
	podsUnknown, _ := e.podWatch.Unknown(n.Name)
	e.view = plan.View{
		Coverage: e.podWatch.Coverage(n.Name), PodsUnknown: podsUnknown, Traffic: e.traffic,
		Proof: n.fenced.Proof, Errands: n.fenced.Errands,
		Conditions: n.timing.Findings(), PoliciesRead: e.holds.Policies.Read(),
		TrackedNode: n.TrackedNode, Degraded: e.degraded.Assessment(&n.badTime), Membership: &n.membership,
		Manager: &e.settings, Monitor: e.monitor, Zones: e.zones, Now: e.monitor.Now(), LedSince: e.holds.Handover.Began(),
		LeaseShown: e.liveness.Shown(n.TrackedNode), PauseFresh: e.holds.Pause.Fresh(),
		InheritedWait: e.holds.Handover.BudgetWait(n.Name), Troubled: len(e.troubled),
	}
	return &e.view
}

// adopt does all that a plan asks for, short of sending.
func (e *Engine) adopt(n *node, plan *plan.Plan) {
	e.podWatch.Want(n.Name, plan.PodsMatter)
	if plan.WantsServices {
		e.traffic.Want()
	}
	e.zones.SetQueues(&n.membership, plan.Queues)
	if plan.Pace != nil && n.membership.SetPace(*plan.Pace) {
		e.enqueueAll(e.troubled)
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
	for _, pod := range plan.EvictionScheduled {
		pod.EvictionScheduled = true
	}
	for _, pod := range plan.EvictionCancelled {
		if pod.EvictionScheduled = false; e.settings.TaintEviction && !pod.Terminating {
			pod.CancelEviction()
			e.emit(journal.Transition{Kind: journal.EvictionCancelled, Node: n.Object, Pod: pod.Pod})
		}
	}
	e.countBudgetWaits(n, plan)
}

// countBudgetWaits counts time for the pods that we may evict now, and for no others.
func (e *Engine) countBudgetWaits(n *node, plan *plan.Plan) {
	for _, pod := range n.Pods {
		if budget := &pod.Attempts().Budget; budget.Counting {
			budget.Waited, budget.Counting = budget.By(e.monitor), false
		}
	}
	if n.Settings.BudgetWait == 0 {
		return
	}
	for _, intent := range plan.Intents {
		if intent.Pod == nil || !intent.Deadline.Set() {
			continue
		}
		a := intent.Pod.EditAttempts()
		a.Budget.Waited, a.Budget.Since = intent.Waited, e.monitor.Stamp()
		a.Budget.Counting = !a.Budget.Unanswered && a.Read.Failures+n.Attempts().Read.Failures == 0
		if a.OverBudget && intent.Send != action.EvictPod {
			a.Forgive()
			e.enqueue(n)
		}
	}
}
