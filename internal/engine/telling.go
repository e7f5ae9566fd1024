package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/gaps"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// tellReadiness emits what a kubelet says of its node. That a new node is not Ready yet is no news.
func (e *Engine) tellReadiness(old, object *kube.Node) {
	switch {
	case old.Ready == object.Ready || old.Ready == "" || old.Ready == v1.ConditionFalse && slices.ContainsFunc(old.Taints, taints.IsAdmissions):
	case object.Ready == v1.ConditionTrue:
		e.emit(journal.Transition{Kind: journal.BecameReady, Node: object})
	case object.Ready == v1.ConditionFalse:
		e.emit(journal.Transition{Kind: journal.BecameNotReady, Node: object})
	}
}

// tellTaints emits what a write has done to a node's taints.
func (e *Engine) tellTaints(result *action.Result) {
	if result.Outcome != action.OK || !result.Taints.Any() {
		return
	}
	if removed := slices.DeleteFunc(slices.Clone(result.Taints.Removed), taints.IsAdmissions); len(removed) > 0 {
		e.emit(journal.Transition{Kind: journal.Untainted, Node: result.Node, Taints: removed, Detail: result.Reason})
	}
	if added := result.Taints.Added; len(added) > 0 {
		e.emit(journal.Transition{Kind: journal.Tainted, Node: result.Node, Taints: added, Detail: result.Reason})
	}
}

// FlushHistory returns the write of the history that is still unwritten, or nil. It is for a leader that stops.
func (e *Engine) FlushHistory() *action.Request { return e.history.Flush() }

func (e *Engine) describeHeartbeats() []records.Heartbeats {
	return e.gaps.Describe(func(yield func(*gaps.Renewals, *cache.NodeInfo) bool) {
		for _, n := range e.nodes {
			if !yield(&n.renewals, n.TrackedNode.NodeInfo) {
				return
			}
		}
	})
}
