package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

const (
	nodeSource  = "node-controller"
	taintSource = "taint-eviction-controller"

	// mostEvents bounds each of the two queues of Events.
	mostEvents = 10000
	// eventLifetime is how long an event that cannot be written is tried again.
	eventLifetime = 5 * time.Minute
)

// NodeEvent returns an event about the node of a transition.
func NodeEvent(t Transition, severity, reason, message string) *action.Event {
	return &action.Event{Kind: "Node", Object: t.Node.Meta, Type: severity, Reason: reason, Message: message, Source: nodeSource}
}

func nodeEvent(reason, format string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		return NodeEvent(t, v1.EventTypeNormal, reason, fmt.Sprintf(format, t.Node.Name))
	}
}

func taintEvent(message string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		return &action.Event{Kind: "Pod", Object: t.Pod.Meta, Type: v1.EventTypeNormal, Reason: "TaintManagerEviction", Message: message + t.Pod.Key(), Source: taintSource}
	}
}

// changeEvent goes by what a write changed, whatever its kind.
func changeEvent(t Transition) *action.Event {
	r := t.Result
	if r.Outcome != action.OK || !r.Kind.IsChange() {
		return nil
	}
	if r.Kind == action.FailPod {
		return &action.Event{Kind: "Pod", Object: r.Pod.Meta, Type: v1.EventTypeWarning, Reason: "NodeFenced", Message: "Deleting by force: " + plain.Text(r.Reason), Source: nodeSource}
	}
	if r.Pod != nil {
		if !r.Pod.Ready || r.PodAfter().Ready {
			return nil
		}
		return &action.Event{Kind: "Pod", Object: r.Pod.Meta, Type: v1.EventTypeWarning, Reason: "NodeNotReady", Message: "Node is not ready", Source: nodeSource}
	}
	switch was, is := r.Node, r.NodeAfter(); {
	case slices.ContainsFunc(r.Taints.Added, taints.IsOutOfService):
		return NodeEvent(t, v1.EventTypeWarning, "NodeFenced", "Node is out of service: "+plain.Text(r.Reason))
	case slices.ContainsFunc(r.Taints.Removed, taints.IsOutOfService):
		return NodeEvent(t, v1.EventTypeNormal, "ReturnedToService", "Node is back in service: "+r.Reason)
	case was.Ready == v1.ConditionTrue && is.Ready != was.Ready:
		return nodeEvent("NodeNotReady", "Node %s status is now: NodeNotReady")(t)
	case slices.ContainsFunc(r.Taints.Added, taints.IsUnhealthy):
		return NodeEvent(t, v1.EventTypeWarning, "UnhealthyCondition", "Node is tainted: "+plain.Text(r.Reason))
	case is.Degraded == v1.ConditionTrue && was.Degraded != is.Degraded:
		return NodeEvent(t, v1.EventTypeWarning, string(kube.DegradedCondition), r.Reason)
	case was.Degraded == v1.ConditionTrue && was.Degraded != is.Degraded:
		return NodeEvent(t, v1.EventTypeNormal, "HeartbeatRecovered", "Node is no longer degraded: "+r.Reason)
	}
	return nil
}

// HeldEvent returns what makes the event for a node on which some work is held.
func HeldEvent(reason, what string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		event := NodeEvent(t, v1.EventTypeWarning, reason, fmt.Sprintf("%s is held (%s): %s", what, t.Hold.Cause, plain.Text(t.Hold.Detail)))
		event.Occasion = fmt.Sprint(reason, t.Node.UID, t.Hold.Cause.Family(), t.Node.ReadySince.Unix())
		if t.Hold.Cause == records.Paused {
			event.Occasion += fmt.Sprint(t.Hold.Until.Unix())
		}
		return event
	}
}

func taintsEvent(reason, verb string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		var names []string
		for _, taint := range t.Taints {
			names = append(names, taints.Name(taint))
		}
		return NodeEvent(t, v1.EventTypeNormal, reason, verb+strings.Join(names, ", ")+": "+plain.Text(t.Detail))
	}
}

// onPause is about the record of a pause, whose name the writer fills in. Every leader finds a pause, so its Occasion is the pause itself.
func onPause(t Transition, reason, message string) *action.Event {
	scope, record := t.Pause.Scope(), records.Home.ScopedPausesName
	if t.Pause.Node == "" && t.Pause.Selector == "" {
		scope, record = "the whole cluster", records.Home.PauseName
	}
	return &action.Event{
		Kind: "ConfigMap", Record: record, Type: v1.EventTypeNormal, Reason: reason, Source: records.FieldManager,
		Message: plain.Text(fmt.Sprintf(message, scope)), Occasion: fmt.Sprint(reason, scope, t.Pause.Until.Unix()),
	}
}

func pauseEvent(t Transition) *action.Event {
	event := onPause(t, "Paused", "Paused %s")
	event.Message += plain.Text(fmt.Sprintf(" until %s, by %s: %s", stamp(t.Pause.Until), cmp.Or(t.Pause.By, "somebody"), t.Pause.Reason))
	return event
}

func resumeEvent(t Transition) *action.Event { return onPause(t, "Resumed", "The pause of %s is over") }

// Events holds Kubernetes events until no other work needs the budget. Those of nodes
// go first, so that a flood of pod events cannot crowd out the explanations.
type Events struct {
	// Dropped counts those that were refused or did not fit.
	Dropped int

	nodes, pods fifo.Queue[*action.Event]
	backoff     retry.Backoff
}

// Len returns how many are waiting.
func (e *Events) Len() int { return e.nodes.Len() + e.pods.Len() }

// Take is a Stream.
func (e *Events) Take(t Transition) {
	if t.Kind.Event == nil {
		return
	}
	if event := t.Kind.Event(t); event != nil {
		event.At = t.At
		e.add(event)
	}
}

func (e *Events) add(event *action.Event) {
	q := &e.nodes
	if event.Kind == "Pod" {
		q = &e.pods
	}
	if q.Len() >= mostEvents {
		q.Pop()
		e.Dropped++
	}
	q.Push(event)
}

// Next returns the write of an event, or nil. One whose object has no slot goes to the back.
func (e *Events) Next(clock retry.Clock, pool *slots.Pool) *action.Request {
	if e.Len() == 0 || e.backoff.Waiting(clock) {
		return nil
	}
	q := &e.nodes
	if q.Len() == 0 {
		q = &e.pods
	}
	event := q.Pop()
	if !pool.Admits(event.Object.Name, clock.Now()) {
		q.Push(event)
		return nil
	}
	return &action.Request{Kind: action.WriteEvent, Event: event}
}

// Done takes in the result of a write.
func (e *Events) Done(result action.Result, now time.Time) {
	switch {
	case result.Unanswered() && now.Sub(result.Event.At) < eventLifetime:
		e.backoff.Record(result, now)
		e.add(result.Event)
	case result.Outcome == action.OK || result.Outcome == action.Outdated:
		e.backoff = retry.Backoff{}
	default:
		e.Dropped++
	}
}
