package engine

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
)

// Done takes in the result of a request that Next handed out. Its Update, if
// any, must have gone through Observe.
func (e *Engine) Done(now time.Time, result action.Result) {
	e.setTime(now)
	e.slots[result.Queue].Release(result.Slot, result.Outcome == action.OK, e.now)
	if (result.Outcome == action.OK || result.OthersAnswer) && !e.settings.DryRun && provesWrites(result.Kind) {
		e.WriteSeen(now)
	}
	switch {
	case result.Kind == action.Probe:
		e.probeDone(result)
	case result.Kind == action.ReadStatus:
		e.handoverDone(result)
	case result.Kind == action.WriteStatus:
		e.statusDone(result)
	case result.Kind == action.WriteEvent:
		e.eventDone(result)
	case result.Kind == action.Reopen || result.Kind == action.Relist:
	case result.Node == nil:
		e.pollDone(result)
	case result.Pod == nil:
		e.nodeDone(result)
	default:
		e.podDone(result)
	}
}

// provesWrites leaves out deletions, which a full etcd still takes.
func provesWrites(kind action.Kind) bool {
	switch kind {
	case action.MarkUnknown, action.UpdateNode, action.SetDegraded, action.ClearDegraded, action.MarkPod, action.CondemnPod, action.WriteStatus, action.WriteEvent:
		return true
	}
	return false
}

func (e *Engine) nodeDone(result action.Result) {
	if result.Taints.StartsEviction() {
		e.taintDone(result)
	}
	if result.Kind == action.ReadLease {
		e.leaseReadDone(result)
	}
	n := e.nodes[result.Node.Name]
	if n == nil || n.obj == nil || n.obj.UID != result.Node.UID || n.work == nil {
		return
	}
	e.touch(n)
	w := n.work
	if r := n.readingFor(result.Kind); r != nil {
		r.record(result, e.now, e.settings.Freshness)
		switch {
		case result.Kind != action.ReadNode:
		case result.Outcome == action.Missing:
			e.remove(result.Node)
		case result.Outcome == action.OK:
			w.stale = false
		}
		return
	}

	w.writing = false
	w.stale = needsRereading(result) && n.obj.Version == result.Node.Version
	switch result.Kind {
	case action.MarkUnknown:
		w.mark.record(result, e.now)
		if result.Outcome == action.OK && result.Node.Ready == v1.ConditionTrue {
			e.announceNotReady(n)
		}
	case action.UpdateNode:
		w.spec.record(result, e.now)
	default:
		w.degradedWrite.record(result, e.now)
		if result.Outcome == action.OK && result.Kind == action.SetDegraded {
			n.degraded.reported = e.now
		}
		if result.Outcome == action.OK && (result.Kind == action.SetDegraded) != (result.Node.Degraded == v1.ConditionTrue) {
			e.announceDegraded(n, result.Request)
		}
	}
}

func needsRereading(result action.Result) bool {
	return result.Outcome == action.Outdated || result.Outcome == action.Missing
}

func (e *Engine) podDone(result action.Result) {
	n := e.nodes[result.Pod.Node]
	if n == nil {
		return
	}
	e.touch(n)
	var p *pod
	if i := n.podIndex(result.Pod.UID); i >= 0 && n.pods[i].work != nil {
		p = n.pods[i]
		e.recordPodResult(p, result)
	}
	if result.Kind == action.MarkPod && result.Outcome == action.OK {
		e.announcePodNotReady(result.Pod)
	}
	switch {
	case n.obj == nil:
	case result.Kind == action.DrainPod:
		e.drainDone(n, p, result)
	case result.Paced:
		e.pacedDone(n, p, result)
	}
}

func (e *Engine) recordPodResult(p *pod, result action.Result) {
	w := p.work
	if result.Kind == action.ReadPod {
		w.read.record(result, e.now, e.settings.Freshness)
		w.stale = w.stale && result.Outcome != action.OK
		replaced := result.Outcome == action.OK && result.Update.Objects[0].Identity().UID != p.obj.UID
		if result.Outcome == action.Missing || replaced {
			e.remove(p.obj)
		}
		return
	}
	w.writing = false
	w.stale = needsRereading(result) && p.obj.Version == result.Pod.Version
	if result.Kind == action.MarkPod {
		w.mark.record(result, e.now)
		return
	}
	w.removal.record(result, e.now)
	w.overBudget = result.Outcome == action.OverBudget
	w.budget.asked = w.budget.asked || result.Kind == action.EvictPod && result.Outcome != action.Outdated
	w.removed = result.Outcome == action.OK && result.Kind != action.CondemnPod
}
