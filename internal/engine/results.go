package engine

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// Done takes in the result of a request that Next handed out. Its Update, if any, must have gone through Observe.
func (e *Engine) Done(now time.Time, result action.Result) {
	e.monitor.SetTime(now)
	e.dispatcher.slots[result.Class].Release(result.Slot, result.Outcome == action.OK, e.monitor.Now())
	if e.provesWritesWork(result) {
		e.monitor.WriteSeen()
	}
	if result.Node != nil {
		e.nodeRequestDone(result)
	} else {
		e.clusterRequestDone(result)
	}
	e.emit(journal.Transition{Kind: journal.Answered, Node: result.Node, Pod: result.Pod, Result: &result})
	e.emitTaints(&result)
}

// provesWritesWork reports whether a result shows that the API server takes writes. A deletion does not, because
// even a full etcd allows one.
func (e *Engine) provesWritesWork(result action.Result) bool {
	if e.settings.DryRun || !result.Kind.IsWrite() || result.Kind.Traits().Removes {
		return false
	}
	return result.Outcome == action.OK || result.CanaryReply().OtherWritesWork
}

// nodeRequestDone takes in the result of a request about a node or one of its pods.
func (e *Engine) nodeRequestDone(result action.Result) {
	switch {
	case result.StartsEviction():
		e.zones.TaintDone(result)
	case result.Kind == action.ReadLease:
		e.monitor.LeaseReadDone(result)
	case result.Kind == action.List && result.Outcome != action.OK:
		e.podWatch.ListFailed(result.Node.Name)
	}
	e.cache.Done(result, e.monitor.Now(), e.freshness(result.Kind))

	n, ok := e.nodes[result.Node.Name]
	if !ok {
		return
	}
	e.enqueue(n)
	if result.Pod != nil {
		e.podRequestDone(n, result)
	}
	if result.Kind == action.SetDegraded && result.Outcome == action.OK {
		e.degraded.Reported(&n.badTime)
	}
}

func (e *Engine) podRequestDone(n *node, result action.Result) {
	pod := n.Pod(result.Pod.UID)
	e.zones.RemovalDone(&n.membership, pod, result)

	failed := result.Outcome != action.OK && result.Outcome != action.Outdated
	if pod != nil && result.Kind == action.DrainPod && failed {
		// The pods behind this one get their turn meanwhile.
		pod.EditAttempts().Postpone(action.PodRemoval, e.monitor.Now().Add(result.PodChange().RetryDelay))
	}
}

// freshness returns how long the answer to a kind of read stands for the present.
func (e *Engine) freshness(kind action.Kind) time.Duration {
	if kind == action.Handshake {
		// The answer must last until the next handshake has ended.
		return 2*e.monitor.Interval() + 2*time.Second
	}
	return e.settings.Freshness
}

// clusterRequestDone gives the result of a request that is about no one node to whoever made the request.
func (e *Engine) clusterRequestDone(result action.Result) {
	switch result.Kind {
	case action.ReadPause:
		e.pauseReadDone(result)
	case action.ReadStatus:
		e.holds.Handover.Done(result)
	case action.WriteStatus:
		e.statusWriteDone(result)
	case action.ReadHistory, action.WriteHistory:
		e.historyRequestDone(result)
	case action.WritePolicyStatus:
		e.policyStatus.Done()
	case action.WriteEvent:
		e.events.Done(result, e.monitor.Now())
	case action.ListServices:
		e.servicesListDone(result)
	case action.List, action.SampleNodes:
		e.pollDone(result)
	}
}

func (e *Engine) pauseReadDone(result action.Result) {
	problemsBefore := e.holds.Pauses.Problems()
	answered := e.holds.Pauses.Done(result)
	if !slices.Equal(problemsBefore, e.holds.Pauses.Problems()) {
		e.publisher.changed = true
	}
	if answered {
		e.enqueueAll(e.awaitingPauseRead)
		clear(e.awaitingPauseRead)
	}
}

func (e *Engine) historyRequestDone(result action.Result) {
	problemBefore := e.history.Problem()
	e.history.Done(result)
	if e.history.Problem() != problemBefore {
		e.publisher.changed = true
	}
}

func (e *Engine) servicesListDone(result action.Result) {
	changed := e.traffic.Done(result)
	if changed {
		e.enqueueAll(e.troubled)
	}
}

func (e *Engine) pollDone(result action.Result) {
	e.monitor.PollDone(result)
	if result.Resource() != kube.Leases {
		return
	}
	// The list stands in for the reads of single Leases that were waiting.
	for e.dispatcher.queues[action.LeaseChecks].Len() > 0 {
		e.enqueue(e.dispatcher.pop(action.LeaseChecks))
	}
}
