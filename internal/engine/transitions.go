package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// emit is the one stream of transitions, from which logs, metrics, events and the history are all made.
func (e *Engine) emit(t journal.Transition) {
	t.At = e.monitor.Now()
	e.subscriber(t)
	if !e.settings.DryRun {
		e.history.Take(t)
		if e.leading() {
			e.events.Take(t)
		}
	}

	// A few transitions in one package concern another.
	switch t.Kind {
	case journal.BecameBlind:
		e.degraded.Blinded(t.Since)
	case journal.StoreRewound:
		e.podWatch.Rewound()
	case journal.BlindnessEnded, journal.SharedLatenessEnded:
		e.enqueueAll(e.troubled)
	}
}

func (e *Engine) emitIfLeading(t journal.Transition) {
	if e.leading() {
		e.emit(t)
	}
}

// emitReadiness emits a change in what a kubelet says of its node. A new node's first steps are no news.
func (e *Engine) emitReadiness(old, object *kube.Node) {
	if old.Ready == object.Ready || old.Ready == "" {
		return
	}
	stillJoining := old.Ready == v1.ConditionFalse && slices.ContainsFunc(old.Taints, taints.IsAdmissions)
	if stillJoining {
		return
	}
	switch object.Ready {
	case v1.ConditionTrue:
		e.emit(journal.Transition{Kind: journal.BecameReady, Node: object})
	case v1.ConditionFalse:
		e.emit(journal.Transition{Kind: journal.BecameNotReady, Node: object})
	}
}

// emitTaints emits what a write has done to a node's taints.
func (e *Engine) emitTaints(result *action.Result) {
	update := result.NodeChange()
	if result.Outcome != action.OK || !update.Taints.Any() {
		return
	}
	// Every new node loses the taint that admission gave it, which is no news.
	removed := slices.DeleteFunc(slices.Clone(update.Taints.Removed), taints.IsAdmissions)
	if len(removed) > 0 {
		e.emit(journal.Transition{Kind: journal.Untainted, Node: result.Node, Taints: removed, Detail: update.Reason})
	}
	if added := update.Taints.Added; len(added) > 0 {
		e.emit(journal.Transition{Kind: journal.Tainted, Node: result.Node, Taints: added, Detail: update.Reason})
	}
}

// emitEvictionBegan emits the start of a pod's eviction for a taint, at its first request.
func (e *Engine) emitEvictionBegan(n *node, request *action.Request) {
	if request.Kind.Traits().Class != action.PodRemoval || request.Kind == action.DrainPod {
		return
	}
	attempts := n.Pod(request.Pod.UID).EditAttempts()
	if attempts.EvictionReported {
		return
	}
	attempts.EvictionReported = true
	e.emit(journal.Transition{Kind: journal.EvictionBegan, Node: n.Object, Pod: request.Pod})
}

// FlushHistory returns the write of the history that is still unwritten, or nil. It is for a leader that stops.
func (e *Engine) FlushHistory() *action.Request { return e.history.Flush() }
