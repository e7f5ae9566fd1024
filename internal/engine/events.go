package engine

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

const (
	nodeSource  = "node-controller"
	taintSource = "taint-eviction-controller"

	// mostEvents bounds each of the two backlogs.
	mostEvents = 10000
	// eventLifetime is how long an event that cannot be written is tried again.
	eventLifetime = 5 * time.Minute
)

// eventBacklog holds events until no other work needs the budget. Those of nodes
// go first, so that a flood of pod events cannot crowd out the explanations.
type eventBacklog struct {
	nodes, pods fifo[*action.Event]
	retry       retry
	dropped     int
}

func (b *eventBacklog) len() int { return b.nodes.len() + b.pods.len() }

func (b *eventBacklog) add(event *action.Event) {
	q := &b.nodes
	if event.Kind == "Pod" {
		q = &b.pods
	}
	if q.len() >= mostEvents {
		q.pop()
		b.dropped++
	}
	q.push(event)
}

func (e *Engine) emit(event action.Event) {
	if !e.settings.DryRun {
		event.At = e.now
		e.events.add(&event)
	}
}

func (e *Engine) nextEvent() (action.Request, bool) {
	b := &e.events
	if b.len() == 0 || e.backedOff(&b.retry) {
		return none()
	}
	for class := range Events {
		if e.queues[class].len() > 0 && !e.slots[class].Clogged(e.now) {
			return none()
		}
	}
	q := &b.nodes
	if q.len() == 0 {
		q = &b.pods
	}
	if !e.slots[Events].Admits(q.front().Object.Name, e.now) {
		q.push(q.pop())
		return none()
	}
	return action.Request{Kind: action.WriteEvent, Event: q.pop()}, true
}

func (e *Engine) eventDone(result action.Result) {
	b := &e.events
	switch {
	case result.Unanswered() && e.now.Sub(result.Event.At) < eventLifetime:
		b.retry.record(result, e.now)
		b.add(result.Event)
	case result.Outcome == action.OK || result.Outcome == action.Outdated:
		b.retry = retry{}
	default:
		b.dropped++
	}
}

func (e *Engine) nodeEvent(n *node, reason, message string) {
	e.emit(action.Event{Kind: "Node", Object: n.obj.Meta, Type: v1.EventTypeNormal, Reason: reason, Message: message, Source: nodeSource})
}

func (e *Engine) announceRegistered(n *node) {
	e.nodeEvent(n, "RegisteredNode", fmt.Sprintf("Node %[1]s event: Registered Node %[1]s in Controller", n.name))
}

func (e *Engine) announceRemoved(n *node) {
	e.nodeEvent(n, "RemovingNode", fmt.Sprintf("Node %[1]s event: Removing Node %[1]s from Controller", n.name))
}

func (e *Engine) announceNotReady(n *node) {
	e.nodeEvent(n, "NodeNotReady", fmt.Sprintf("Node %s status is now: NodeNotReady", n.name))
}

func (e *Engine) announceDegraded(n *node, request action.Request) {
	if request.Kind == action.ClearDegraded {
		e.nodeEvent(n, "HeartbeatRecovered", "Node is no longer degraded: "+request.Reason)
		return
	}
	e.emit(action.Event{Kind: "Node", Object: n.obj.Meta, Type: v1.EventTypeWarning, Reason: string(cluster.DegradedCondition), Message: request.Reason, Source: nodeSource})
}

func (e *Engine) announcePodNotReady(p *cluster.Pod) {
	e.emit(action.Event{Kind: "Pod", Object: p.Meta, Type: v1.EventTypeWarning, Reason: "NodeNotReady", Message: "Node is not ready", Source: nodeSource})
}

func (e *Engine) taintEvent(p *pod, message string) {
	e.emit(action.Event{Kind: "Pod", Object: p.obj.Meta, Type: v1.EventTypeNormal, Reason: "TaintManagerEviction", Message: message + p.obj.Key(), Source: taintSource})
}

func (e *Engine) announceDeletion(p *pod) {
	if !p.work.announced {
		p.work.announced = true
		e.taintEvent(p, "Marking for deletion Pod ")
	}
}

func (e *Engine) announceReprieve(p *pod) {
	if p.work != nil {
		p.work.announced, p.work.overBudget, p.work.removal, p.work.budget = false, false, retry{}, budgetWait{}
	}
	e.taintEvent(p, "Cancelling deletion of Pod ")
}

// announceHold says once for each kind of hold why a node's eviction waits.
func (e *Engine) announceHold(n *node) {
	held := n.outlook.held
	if held == nil || held.Cause == records.Blind || held.Cause == records.Backlog {
		if w := n.work; w != nil {
			if w.heldBy = ""; !n.obj.Unhealthy() && len(n.clocks) == 0 && !n.degraded.is {
				w.announced = nil
			}
		}
		return
	}
	// A spreading outage passes through several zone states. Waiting until it has
	// spread gives one event, which names the state that lasts.
	kind, wait := held.Cause, time.Duration(0)
	if kind == records.FullDisruption || kind == records.ZoneDisruption || kind == records.RateZero {
		kind, wait = records.ZoneDisruption, e.interval()*5/4
	}
	w := n.w()
	if w.heldBy != kind {
		w.heldBy, w.heldSince = kind, e.now
	}
	if due := w.heldSince.Add(wait); e.now.Before(due) || slices.Contains(w.announced, kind) {
		e.wake(n, due)
		return
	}
	w.announced = append(w.announced, kind)
	e.log.Info("Eviction is held", "node", n.name, "cause", held.Cause, "detail", plain.Text(held.Detail))
	occasion := fmt.Sprint(n.obj.UID, kind, n.obj.ReadySince.Unix())
	if kind == records.Paused {
		occasion += fmt.Sprint(held.Until.Unix())
	}
	e.emit(action.Event{
		Kind: "Node", Object: n.obj.Meta, Type: v1.EventTypeWarning, Reason: "EvictionHeld", Source: nodeSource, Occasion: occasion,
		Message: fmt.Sprintf("Eviction is held (%s): %s", held.Cause, plain.Text(held.Detail)),
	})
}
