package engine

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Done takes in the result of a request that Next handed out. Its Update, if
// any, must have gone through Observe.
func (e *Engine) Done(now time.Time, result action.Result) {
	e.monitor.SetTime(now)
	e.sender.slots[result.Class].Release(result.Slot, result.Outcome == action.OK, e.monitor.Now())
	if (result.Outcome == action.OK || result.OthersAnswer) && result.Kind.IsWrite() && !result.Kind.Traits().Removes && !result.Class.OffCluster() && !e.settings.DryRun {
		e.monitor.WriteSeen()
	}
	switch {
	case result.Node != nil:
		e.nodeDone(result)
	case result.Kind == action.ReadPause:
		e.pauseDone(result)
	case result.Kind == action.ReadStatus:
		e.holds.Handover.Done(result)
	case result.Kind == action.ListServices:
		if e.traffic.Done(result) {
			e.enqueueAll(e.troubled)
		}
	case result.Kind == action.WriteStatus:
		e.statusDone(result)
	case result.Kind == action.ReadHistory || result.Kind == action.WriteHistory:
		problem := e.history.Problem()
		e.history.Done(result)
		e.publisher.changed = e.publisher.changed || problem != e.history.Problem()
	case result.Kind == action.WritePolicyStatus:
		e.policyStatus.Done()
	case result.Kind == action.WriteEvent:
		e.events.Done(result, e.monitor.Now())
	case result.Kind == action.List || result.Kind == action.SampleNodes:
		e.monitor.PollDone(result)
		for result.Resource == kube.Leases && e.sender.queues[action.LeaseChecks].Len() > 0 {
			e.dequeue(action.LeaseChecks)
		}
	}
	e.emit(journal.Transition{Kind: journal.Answered, Node: result.Node, Pod: result.Pod, Result: &result})
	e.tellTaints(&result)
}

func (e *Engine) pauseDone(result action.Result) {
	problems := e.holds.Pause.Problems()
	_, readable := e.holds.Scoped.InForce()
	answered := e.holds.Pause.Done(result)
	if _, is := e.holds.Scoped.InForce(); is != readable || !slices.Equal(problems, e.holds.Pause.Problems()) {
		e.publisher.changed = true
	}
	if answered {
		e.enqueueAll(e.awaitingPause)
		clear(e.awaitingPause)
	}
}

func (e *Engine) nodeDone(result action.Result) {
	switch {
	case result.Taints.StartsEviction():
		e.zones.TaintDone(result)
	case result.Kind == action.ReadLease:
		e.monitor.LeaseReadDone(result)
	case result.Kind == action.List && result.Outcome != action.OK:
		e.podWatch.ListFailed(result.Node.Name)
	}
	e.cache.Done(result, e.monitor.Now(), e.freshness(result.Kind))
	n := e.nodes[result.Node.Name]
	switch e.enqueue(n); {
	case n == nil:
	case result.Pod != nil:
		pod := n.Pod(result.Pod.UID)
		e.zones.RemovalDone(&n.membership, pod, result)
		if pod != nil && result.Kind == action.DrainPod && result.Outcome != action.OK && result.Outcome != action.Outdated {
			pod.EditAttempts().Postpone(action.PodRemoval, e.monitor.Now().Add(result.Rest))
		}
	case result.Kind == action.SetDegraded && result.Outcome == action.OK:
		e.degraded.Reported(&n.badTime)
	}
}

// freshness returns how long an answer stands for the present.
func (e *Engine) freshness(kind action.Kind) time.Duration {
	if kind == action.Handshake {
		// The answer must last until the next handshake has ended.
		return 2*e.monitor.Interval() + 2*time.Second
	}
	return e.settings.Freshness
}
