package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Advance brings every plan up to date. Call it after inputs and before Next.
func (e *Engine) Advance(now time.Time) {
	e.monitor.SetTime(now)
	e.monitor.Update(e.leading(), e.publisher.inFlightSince)
	e.enqueueDue()
	e.zones.Update()
	e.tallyPolicies()

	// Reconciling a node can find it silent, which can start a hold, which changes the plans of others.
	e.updateCluster()
	for e.queue.Len() > 0 {
		e.reconcileQueue()
		e.updateCluster()
	}
}

// WakeAt returns when Advance next has something to do, at the latest one Tick from now.
func (e *Engine) WakeAt() time.Time {
	now := e.monitor.Now()
	if e.queue.Len() > 0 {
		return now
	}
	_, nextQuiet := e.liveness.Next()
	alarm := kube.Alarm{At: now.Add(Tick)}
	alarm.Set(time.Time{}, nextQuiet)
	alarm.Set(time.Time{}, e.timers.next())
	return alarm.At
}

// enqueue has a node reconciled in the next Advance, or later in this one.
func (e *Engine) enqueue(n *node) {
	if !n.enqueued {
		n.enqueued = true
		e.queue.Push(n)
	}
}

// enqueueNamed is enqueue for a name that may have no Node.
func (e *Engine) enqueueNamed(name string) {
	if n, ok := e.nodes[name]; ok {
		e.enqueue(n)
	}
}

func (e *Engine) enqueueAll(nodes map[string]*node) {
	for _, n := range byName(nodes) {
		e.enqueue(n)
	}
}

// enqueueDue enqueues the nodes for which time alone has changed something.
func (e *Engine) enqueueDue() {
	for n := e.liveness.PopQuiet(); n != nil; n = e.liveness.PopQuiet() {
		e.enqueueNamed(n.Name)
	}
	now := e.monitor.Now()
	for n := e.timers.popDue(now); n != nil; n = e.timers.popDue(now) {
		e.enqueue(n)
	}
	for _, name := range e.degraded.Sweep() {
		e.enqueueNamed(name)
	}
}

// updateCluster updates what nodes share, and enqueues those for which that has changed.
func (e *Engine) updateCluster() {
	for _, name := range e.conditions.Share() {
		e.enqueueNamed(name)
	}
	podWatchesChanged := e.podWatch.Update(len(e.nodes))
	holdsChanged := e.holds.Update()
	if podWatchesChanged || holdsChanged {
		e.publisher.changed = true
		e.enqueueAll(e.troubled)
	}
	e.fencer.Advance(e.holds.On(nil))
}

func (e *Engine) reconcileQueue() {
	for e.queue.Len() > 0 {
		n := e.queue.Pop()
		n.enqueued = false
		e.reconcile(n)
	}
}

// reconcile updates a node's health, makes its plan, and does all that the plan asks for, short of sending.
func (e *Engine) reconcile(n *node) {
	if n.deleted {
		return
	}
	countdown := e.liveness.Update(n.TrackedNode)
	e.degraded.Update(&n.badTime)
	e.conditions.Update(&n.conditionTimers, n.NodeInfo)

	view := e.viewOf(n)
	view.Countdown = countdown
	view.Holds = e.holds.On(n.TrackedNode)
	n.fenced = e.askFencer(&view)
	view.Proof = n.fenced.Proof
	view.Errands = n.fenced.Errands

	p := plan.Make(&view)

	e.requestWatches(n, &p)
	e.joinQueues(n, &p)
	e.recordEvictions(n, p.Evictions)
	e.timeBudgetWaits(n, p.Intents)

	unwell := n.Object.Unhealthy() || view.Degraded.Degraded || n.conditionTimers.Timing()
	inTrouble := unwell || n.HasNoExecuteTaint() || n.fenced.Busy
	requeueAt := p.RequeueAt
	requeueAt.Set(view.Now, n.fenced.RequeueAt)
	requeueAt.Set(view.Now, e.reportHold(n, p.NextStep().Held, inTrouble))
	e.timers.set(n, requeueAt.At)

	waiting := !requeueAt.At.IsZero() || p.Failure != ""
	e.keepPlan(n, &p, inTrouble || waiting || n.Quiet() || plan.LeftOutOfService(n.Object))
}

// viewOf returns a node's View without its Countdown and Holds, which only plan.Make needs.
func (e *Engine) viewOf(n *node) plan.View {
	podsUnknown, _ := e.podWatch.Unknown(n.Name)
	return plan.View{
		TrackedNode:     n.TrackedNode,
		Degraded:        e.degraded.Assessment(&n.badTime),
		Conditions:      n.conditionTimers.Findings(),
		Membership:      &n.membership,
		Proof:           n.fenced.Proof,
		Errands:         n.fenced.Errands,
		Coverage:        e.podWatch.Coverage(n.Name),
		PodsUnknown:     podsUnknown,
		SilenceVerified: e.liveness.SilenceVerified(n.TrackedNode),

		Manager:       &e.settings,
		Monitor:       e.monitor,
		Zones:         e.zones,
		Traffic:       e.traffic,
		Now:           e.monitor.Now(),
		LeaderSince:   e.holds.Handover.Began(),
		PauseFresh:    e.holds.Pauses.Fresh(),
		PoliciesRead:  e.holds.Policies.Read(),
		TroubledNodes: len(e.troubled),
	}
}

// requestWatches has the pods and Services fetched that a plan needs.
func (e *Engine) requestWatches(n *node, p *plan.Plan) {
	e.podWatch.Want(n.Name, p.WatchPods)
	if p.ListServices {
		e.traffic.Want()
	}
}

// joinQueues puts a node wherever its plan waits: for a turn in its zone, for the pauses, or to send.
func (e *Engine) joinQueues(n *node, p *plan.Plan) {
	e.zones.SetQueues(&n.membership, p.Queues)
	if p.Pace != nil {
		brakeChanged := n.membership.SetPace(*p.Pace)
		if brakeChanged {
			e.enqueueAll(e.troubled)
		}
	}
	if p.ForPauseRead {
		e.awaitingPauseRead[n.Name] = n
	}
	for class := range action.ClassCount {
		if p.CanSend[class] {
			e.dispatcher.add(n, class)
		}
	}
}

// recordEvictions notes which pods have a deadline, and reports those that have lost theirs.
func (e *Engine) recordEvictions(n *node, schedule plan.EvictionSchedule) {
	for _, pod := range schedule.Scheduled {
		pod.EvictionScheduled = true
	}
	for _, pod := range schedule.Cancelled {
		pod.EvictionScheduled = false
		if e.settings.TaintEviction && !pod.Terminating {
			pod.CancelEviction()
			e.emit(journal.Transition{Kind: journal.EvictionCancelled, Node: n.Object, Pod: pod.Pod})
		}
	}
}

// timeBudgetWaits lets the wait for a disruption budget run for the pods that we may evict now, and for no others.
func (e *Engine) timeBudgetWaits(n *node, intents []plan.Intent) {
	for _, pod := range n.Pods {
		pod.StopBudgetWait(e.monitor)
	}
	if n.Settings.BudgetWait == 0 {
		return
	}
	for i := range intents {
		intent := &intents[i]
		isEviction := intent.Pod != nil && intent.Deadline.Set()
		if !isEviction {
			continue
		}
		intent.Pod.ContinueBudgetWait(intent.Waited, n.NodeInfo, e.monitor)
		if intent.Pod.Attempts().OverBudget && intent.Send != action.EvictPod {
			// The wait is over, and the budget's refusals must not delay the deletion.
			intent.Pod.EditAttempts().ResetRemoval()
			e.enqueue(n)
		}
	}
}

// reportHold reports what holds a node, if that is news. It returns when to look again, or the zero time.
func (e *Engine) reportHold(n *node, held *records.Hold, inTrouble bool) time.Time {
	if !e.leading() {
		return time.Time{}
	}
	var later kube.Alarm
	isNews := n.notice.Follow(held, inTrouble, e.monitor, &later)
	if isNews {
		e.emit(journal.Transition{Kind: journal.Held, Node: n.Object, Hold: e.qualifyHold(n, held)})
	}
	return later.At
}

// keepPlan stores a node's plan, and whether the node is troubled. A healthy node with nothing to do stores none.
func (e *Engine) keepPlan(n *node, p *plan.Plan, troubled bool) {
	_, wasTroubled := e.troubled[n.Name]
	if troubled || wasTroubled {
		e.publisher.changed = true
	}
	if troubled {
		e.troubled[n.Name] = n
	} else {
		delete(e.troubled, n.Name)
	}

	if !troubled && len(p.Intents) == 0 {
		n.plan = nil
		return
	}
	if n.plan == nil {
		n.plan = &plan.Plan{}
	}
	*n.plan = *p
}
