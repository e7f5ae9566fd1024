package plan

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Next builds the plan's first request of a class that can go now, or returns nil. The request may be a live read
// that must come before a write. The plan must be of this moment.
func Next(v *View, plan *Plan, class action.Class) *action.Request {
	var chosen *Intent
	var chosenKind action.Kind
	for i := range plan.Intents {
		intent := &plan.Intents[i]
		if intent.Send == "" || intent.class() != class {
			continue
		}
		// The plan has the Wait already, from sendableClasses.
		kind, _ := nextKind(v, intent)
		if kind == "" {
			continue
		}
		if class != action.PodRetries {
			return build(v, plan, intent, kind)
		}
		// Retries take turns: the pod that was tried longest ago goes first.
		if chosen == nil || intent.Pod.Attempts().Sent.Before(chosen.Pod.Attempts().Sent) {
			chosen = intent
			chosenKind = kind
		}
	}
	if chosen == nil {
		return nil
	}
	return build(v, plan, chosen, chosenKind)
}

// sendableClasses returns the classes in which some intent has a request that can go now.
func sendableClasses(v *View, intents []Intent) ([action.ClassCount]bool, Wait) {
	var sendable [action.ClassCount]bool
	var wait Wait
	for i := range intents {
		intent := &intents[i]
		if intent.Send == "" || sendable[intent.class()] {
			continue
		}
		kind, intentWait := nextKind(v, intent)
		sendable[intent.class()] = kind != ""
		wait.include(intentWait)
	}
	return sendable, wait
}

// nextKind returns the request that brings an intent closer: its own, or a live read that must come first.
// It is empty while the intent must wait. Each kind names the live reads that it needs in its Traits.
func nextKind(v *View, intent *Intent) (action.Kind, Wait) {
	if v.Attempts().Reading(intent.Send) != nil {
		return readIfPossible(v, v.Attempts(), intent.Send)
	}

	traits := intent.Send.Traits()
	if needs(traits, action.LiveLease) && !leaseShowsSilence(v) {
		// readLease or prepareRelease asks for the Lease.
		return "", Wait{}
	}
	target, _ := targetOf(v, intent)
	ok, wait := mayTry(v, target.Backoff(traits.Class))
	if !ok || target.Writing {
		return "", wait
	}
	if needs(traits, action.LivePause) {
		wait.include(waitForPauseRead(v))
	}
	kind, readWait := readOrWrite(v, intent)
	wait.include(readWait)
	return kind, wait
}

// readOrWrite returns the first live read of the Node or the pod that a write still lacks, or else the write.
func readOrWrite(v *View, intent *Intent) (action.Kind, Wait) {
	traits := intent.Send.Traits()
	node := v.Attempts()
	target, readTarget := targetOf(v, intent)
	due := intent.Deadline.At

	if needs(traits, action.LiveNode) && !node.Read.Shows(due, v.Now) {
		return readIfPossible(v, node, action.ReadNode)
	}
	if needs(traits, action.LivePod) && !target.Read.Shows(due, v.Now) {
		return readIfPossible(v, target, readTarget)
	}
	if needs(traits, action.LivePause) && !v.PauseFresh {
		return "", Wait{}
	}
	// A pod that changes faster than we can write must not escape that way. It is written by its UID alone, and
	// having just read it is the best guard that there is.
	byUIDAlone := intent.Pod != nil && target.Backoff(traits.Class).Outrun()
	lacksGuard := byUIDAlone && !target.Read.Shows(time.Time{}, v.Now)
	if target.Stale || lacksGuard {
		return readIfPossible(v, target, readTarget)
	}
	return intent.Send, Wait{}
}

func needs(traits *action.Traits, read action.LiveReads) bool { return traits.LiveReads&read != 0 }

// targetOf returns our requests about the object that an intent writes, and the kind that reads that object.
func targetOf(v *View, intent *Intent) (*cache.Attempts, action.Kind) {
	if intent.Pod != nil {
		return intent.Pod.Attempts(), action.ReadPod
	}
	return v.Attempts(), action.ReadNode
}

// leaseShowsSilence reports whether the Lease was read just now, and the node is still taken for dead.
func leaseShowsSilence(v *View) bool {
	if v.SilenceVerified {
		return true
	}
	return v.offOrResetPending() && v.leaseFresh()
}

// readIfPossible returns the kind of a read, unless that read is in flight or backed off.
func readIfPossible(v *View, attempts *cache.Attempts, kind action.Kind) (action.Kind, Wait) {
	ok, wait := mayRead(v, attempts.Reading(kind))
	if !ok {
		return "", wait
	}
	return kind, wait
}

// build makes the request of a kind that nextKind returned for an intent.
func build(v *View, plan *Plan, intent *Intent, kind action.Kind) *action.Request {
	request := &action.Request{Kind: kind, Node: v.Object}
	if intent.Pod != nil && kind != action.ReadNode {
		request.Pod = intent.Pod.Pod
	}
	switch {
	case kind == action.List:
		request.Body = action.OfResource{Resource: kube.Pods}
	case !kind.IsChange():
		// Any other read needs no Body.
	case intent.Pod != nil:
		request.Body = podChange(intent)
	case kind == action.UpdateNode:
		request.Body = action.NodeChange{
			Why:         intent.why(),
			Taints:      plan.Update.Taints,
			Annotations: plan.Update.Annotations,
		}
	default:
		heard, wasHeartbeat := v.Heard()
		request.Body = action.ConditionChange{Why: intent.why(), Heard: heard, NeverHeard: !wasHeartbeat}
	}
	return request
}

func podChange(intent *Intent) action.PodChange {
	change := action.PodChange{
		Why:        intent.why(),
		AnyVersion: intent.Pod.Attempts().Backoff(intent.Send.Traits().Class).Outrun(),
		Overdue:    intent.Overdue,
		RetryDelay: intent.RetryDelay,
	}
	if intent.Deadline.Set() {
		change.Reason = intent.Deadline.Why()
		change.Taint = intent.Deadline.Taint
	}
	return change
}
