package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

// Next builds the plan's first request of a class that can go now. That may be a
// second look, which must come before the write. The plan must be of this moment.
func Next(v *View, plan *Plan, class action.Class) *action.Request {
	// What a request waits for is noted when the node is planned, not here.
	p := planner{v, &Plan{}}
	var chosen *Intent
	for i := range plan.Intents {
		intent := &plan.Intents[i]
		if intent.Send == "" || intent.class() != class || p.nextKind(intent) == "" {
			continue
		}
		// Retries take turns. Otherwise the first will do.
		if chosen == nil || intent.Pod.Attempts().Sent.Before(chosen.Pod.Attempts().Sent) {
			chosen = intent
		}
		if class != action.PodRetries {
			break
		}
	}
	if chosen == nil {
		return nil
	}
	return build(v, plan, chosen, p.nextKind(chosen))
}

func build(v *View, plan *Plan, intent *Intent, kind action.Kind) *action.Request {
	r := &action.Request{Kind: kind, Node: v.Object}
	if intent.Pod != nil && kind != action.ReadNode {
		r.Pod = intent.Pod.Pod
	}
	switch {
	case kind == action.List:
		r.Resource = kube.Pods
	case !kind.IsChange():
	case intent.Pod != nil:
		r.Reason, r.Due, r.Paced, r.AnyVersion = intent.Reason, intent.Deadline.At, intent.Overdue, intent.Pod.Attempts().Backoff(kind.Traits().Class).Outrun()
		if r.Rest = intent.Rest; intent.Deadline.Set() {
			r.Reason, r.Taint = intent.Deadline.Why(), intent.Deadline.Taint
		}
	case kind == action.UpdateNode:
		r.Reason, r.Taints, r.Annotations = intent.Reason, plan.Taints, plan.Annotations
	default:
		heard, heartbeat := v.Heard()
		r.Reason, r.Due, r.Heard, r.NeverHeard = intent.Reason, intent.Deadline.At, heard, !heartbeat
	}
	return r
}

// nextKind returns the request that brings an intent closer; "" if it must wait.
func (p planner) nextKind(intent *Intent) action.Kind {
	traits, node := intent.Send.Traits(), p.Attempts()
	if reading := node.Reading(intent.Send); reading != nil {
		return p.read(reading, intent.Send)
	}
	target, reread := node, action.ReadNode
	if intent.Pod != nil {
		target, reread = intent.Pod.Attempts(), action.ReadPod
	}
	backoff := target.Backoff(traits.Class)
	if traits.LiveReads&action.LiveLease != 0 && !p.showsSilence() || !p.mayTry(backoff) || target.Writing {
		return ""
	}
	pauseSeen := traits.LiveReads&action.LivePause == 0 || p.lookAtPause()
	switch due := intent.Deadline.At; {
	case traits.LiveReads&action.LiveNode != 0 && !node.Read.Shows(due, p.Now):
		return p.read(&node.Read, action.ReadNode)
	case traits.LiveReads&action.LivePod != 0 && !target.Read.Shows(due, p.Now):
		return p.read(&target.Read, reread)
	case !pauseSeen:
		return ""
	// A pod that changes faster than we can write must not escape that way. It is
	// written by UID alone, and having just read it is the best guard that there is.
	case target.Stale, intent.Pod != nil && backoff.Outrun() && !target.Read.Shows(time.Time{}, p.Now):
		return p.read(&target.Read, reread)
	}
	return intent.Send
}

// showsSilence reports whether the second look at the Lease is fresh.
func (p planner) showsSilence() bool { return p.LeaseShown || p.releasing() && p.leaseFresh() }

func (p planner) leaseFresh() bool { return p.Attempts().LeaseRead.Shows(time.Time{}, p.Now) }

func (p planner) read(reading *retry.Reading, kind action.Kind) action.Kind {
	if reading.Busy || !p.mayTry(&reading.Backoff) {
		return ""
	}
	return kind
}

// mayTry reports whether a request is not backed off, and has the node planned again when that ends.
func (p planner) mayTry(backoff *retry.Backoff) bool {
	p.Failure = cmp.Or(p.Failure, backoff.LastError)
	return !backoff.Waiting(p.Monitor) || p.reached(backoff.NotBefore)
}

// lookAtPause reports whether the pause was read just now, and has it read if not.
func (p planner) lookAtPause() bool {
	p.AwaitsPause = p.AwaitsPause || !p.PauseFresh
	return p.PauseFresh
}

// hangs reports whether a request has been out for so long that its node must give up its turn in a zone.
func (p planner) hangs(out bool, sent time.Time) bool {
	return out && p.reached(sent.Add(p.Monitor.Interval()))
}

// removalsHang reports whether a request hangs that the node's removals wait for.
func (p planner) removalsHang() bool {
	return p.hangs(p.Attempts().Read.Busy, p.Attempts().Read.Sent) || slices.ContainsFunc(p.Pods, func(pod *cache.PodInfo) bool {
		a := pod.Attempts()
		return p.hangs(a.Writing || a.Read.Busy, kube.Later(a.Sent, a.Read.Sent))
	})
}
