package journal

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// The sources of events are those of the built-in controllers.
const (
	nodeSource  = "node-controller"
	taintSource = "taint-eviction-controller"
)

// NodeEvent returns an event about the node of a transition.
func NodeEvent(t Transition, severity, reason, message string) *action.Event {
	return &action.Event{
		Kind:    "Node",
		Object:  t.Node.Meta,
		Type:    severity,
		Reason:  reason,
		Message: message,
		Source:  nodeSource,
	}
}

func podEvent(pod *kube.Pod, severity, reason, message string) *action.Event {
	return &action.Event{
		Kind:    "Pod",
		Object:  pod.Meta,
		Type:    severity,
		Reason:  reason,
		Message: message,
		Source:  nodeSource,
	}
}

// normalNodeEvent returns the Event of a Kind whose message needs only the node's name.
func normalNodeEvent(reason, format string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		return NodeEvent(t, v1.EventTypeNormal, reason, fmt.Sprintf(format, t.Node.Name))
	}
}

// evictionEvent returns the Event of a Kind that tells of a pod's eviction for a taint.
func evictionEvent(message string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		event := podEvent(t.Pod, v1.EventTypeNormal, "TaintManagerEviction", message+" "+t.Pod.Key())
		event.Source = taintSource
		return event
	}
}

// taintsEvent returns the Event of a Kind that tells of a change to a node's taints.
func taintsEvent(reason, verb string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		var names []string
		for _, taint := range t.Taints {
			names = append(names, taints.Name(taint))
		}
		message := fmt.Sprintf("%s %s: %s", verb, strings.Join(names, ", "), plain.Text(t.Detail))
		return NodeEvent(t, v1.EventTypeNormal, reason, message)
	}
}

// HeldEvent returns the Event of a Kind that tells of a node on which some work is held.
func HeldEvent(reason, work string) func(Transition) *action.Event {
	return func(t Transition) *action.Event {
		message := fmt.Sprintf("%s is on hold: %s (%s)", work, plain.Text(t.Hold.Detail), t.Hold.Cause)
		event := NodeEvent(t, v1.EventTypeWarning, reason, message)
		event.Occasion = fmt.Sprint(reason, t.Node.UID, t.Hold.Cause.Family(), t.Node.ReadySince.Unix())
		if t.Hold.Cause == records.Paused {
			event.Occasion += fmt.Sprint(t.Hold.Until.Unix())
		}
		return event
	}
}

// changeEvent returns the event for a write that has succeeded, or nil. It goes by what the write changed.
func changeEvent(t Transition) *action.Event {
	if t.Result.Outcome != action.OK || !t.Result.Kind.IsChange() {
		return nil
	}
	if t.Result.Pod != nil {
		return podChangeEvent(t.Result.Request)
	}
	return nodeChangeEvent(t)
}

func podChangeEvent(write action.Request) *action.Event {
	if write.Kind == action.FailPod {
		message := "Deleting by force: " + plain.Text(write.Why().Reason)
		return podEvent(write.Pod, v1.EventTypeWarning, "NodeFenced", message)
	}
	if write.Pod.Ready && !write.PodAfter().Ready {
		return podEvent(write.Pod, v1.EventTypeWarning, "NodeNotReady", "Node is not ready")
	}
	return nil
}

func nodeChangeEvent(t Transition) *action.Event {
	write := t.Result.Request
	before := write.Node
	after := write.NodeAfter()
	change := write.NodeChange().Taints
	reason := write.Why().Reason

	switch {
	case slices.ContainsFunc(change.Added, taints.IsOutOfService):
		return NodeEvent(t, v1.EventTypeWarning, "NodeFenced", "Node is out of service: "+plain.Text(reason))
	case slices.ContainsFunc(change.Removed, taints.IsOutOfService):
		return NodeEvent(t, v1.EventTypeNormal, "ReturnedToService", "Node is back in service: "+reason)
	case before.Ready == v1.ConditionTrue && after.Ready != v1.ConditionTrue:
		return NodeEvent(t, v1.EventTypeNormal, "NodeNotReady", "Node "+before.Name+" status is now: NodeNotReady")
	case slices.ContainsFunc(change.Added, taints.IsUnhealthy):
		return NodeEvent(t, v1.EventTypeWarning, "UnhealthyCondition", "Node is tainted: "+plain.Text(reason))
	case before.Degraded != v1.ConditionTrue && after.Degraded == v1.ConditionTrue:
		return NodeEvent(t, v1.EventTypeWarning, string(kube.DegradedCondition), reason)
	case before.Degraded == v1.ConditionTrue && after.Degraded != v1.ConditionTrue:
		return NodeEvent(t, v1.EventTypeNormal, "HeartbeatRecovered", "Node is no longer degraded: "+reason)
	}
	return nil
}
