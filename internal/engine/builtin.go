package engine

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/builtin"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// This file notices what others do in our place, and keeps the status from promising what the built-in
// controllers would undo.

var authorNames = map[kube.Author]string{kube.ByBuiltIn: records.BuiltInName, kube.ByOther: "another client"}

// BuiltInPods takes in what the flags in kube-controller-manager's pods say.
func (e *Engine) BuiltInPods(now time.Time, pods records.BuiltIn) {
	e.monitor.SetTime(now)
	e.builtIn.SetPods(pods)
}

func (e *Engine) builtInChanged() {
	e.publisher.changed = true
	e.policyStatus.SetBuiltIn(e.builtIn.Verdict())
}

// noticeNodeChange looks for a mark or a taint that is not ours.
func (e *Engine) noticeNodeChange(old, object *kube.Node) {
	marked := old.Ready != v1.ConditionUnknown && object.Ready == v1.ConditionUnknown
	if marked && object.MarkedBy != kube.ByUs {
		e.reportOther(object.MarkedBy, journal.Transition{Kind: journal.MarkedByOther, Node: object})
	}
	if object.TaintedBy == kube.ByUs {
		return
	}
	if added := addedDownTaints(old, object); len(added) > 0 {
		e.reportOther(object.TaintedBy, journal.Transition{Kind: journal.TaintedByOther, Node: object, Taints: added})
	}
}

func addedDownTaints(old, object *kube.Node) []v1.Taint {
	var added []v1.Taint
	for _, taint := range object.Taints {
		wasThere := slices.ContainsFunc(old.Taints, func(other v1.Taint) bool { return other.MatchTaint(&taint) })
		if kube.IsDownTaint(taint) && !wasThere {
			added = append(added, taint)
		}
	}
	return added
}

// noticePodChange looks for a deletion that is not ours. On a healthy node, only an eviction is worth telling.
func (e *Engine) noticePodChange(n *node, old, pod *kube.Pod) {
	deleted := old != nil && pod != nil && !old.Terminating && pod.Terminating
	if !deleted {
		return
	}
	ours := n.Pod(pod.UID).Attempts()
	if pod.EvictedByBuiltIn && !ours.Removed {
		e.reportOther(kube.ByBuiltIn, journal.Transition{Kind: journal.EvictedByOther, Node: n.Object, Pod: pod})
	} else if n.Object.Unhealthy() && !ours.MayBeRemoved && !pod.Finished {
		e.reportOther(kube.ByOther, journal.Transition{Kind: journal.DeletedByOther, Node: n.Object, Pod: pod})
	}
}

// reportOther tells of a change that someone else made. A standby only keeps it as evidence.
func (e *Engine) reportOther(author kube.Author, t journal.Transition) {
	t.By = authorNames[author]
	e.emitIfLeading(t)
	if author != kube.ByBuiltIn {
		return
	}
	before := e.builtIn.Verdict()
	if t.Pod != nil {
		e.builtIn.SawEviction(t.Pod.Key(), e.monitor.Now())
	} else {
		e.builtIn.SawMark(t.Node.Name, e.monitor.Now())
	}
	after := e.builtIn.Verdict()
	if before.NodeLifecycle.On() != after.NodeLifecycle.On() || before.TaintEviction.On() != after.TaintEviction.On() {
		e.emit(journal.Transition{Kind: journal.BuiltInSeen, Detail: builtin.Describe(after)})
	}
}

// besideBuiltIn returns a node's next step as it will really be. If the built-in taint eviction gets to the
// node's pods before we do, that is the step.
func (e *Engine) besideBuiltIn(n *node, ours plan.Intent) plan.Intent {
	ours.Held = e.qualifyHold(n, ours.Held)
	aboutEviction := ours.Step == "" || ours.Step == plan.Evict
	if !aboutEviction || !e.builtIn.Verdict().TaintEviction.On() {
		return ours
	}
	first, pods := firstBuiltInEviction(n)
	weAreNoLater := ours.Step == plan.Evict && ours.Held == nil && !ours.At.After(first.At)
	if pods == 0 || weAreNoLater {
		return ours
	}
	return plan.Intent{Step: plan.BuiltInEvicts, About: plan.FirstOf(pods), At: first.At, Held: ours.Held}
}

// firstBuiltInEviction returns the first deadline that the built-in taint eviction has on a node, and for how many
// pods it has one.
func firstBuiltInEviction(n *node) (first eviction.Deadline, pods int) {
	for _, pod := range n.Pods {
		if pod.Terminating || pod.Mirror {
			continue
		}
		deadline := eviction.Earlier(builtin.Eviction.Deadlines(n.Clocks, n.Object.Ready, pod.Tolerations, pod.ArrivedAt))
		if deadline.Set() {
			first = eviction.Earlier(first, deadline)
			pods++
		}
	}
	return first, pods
}

// qualifyHold adds to a hold that it binds only us, if a built-in controller goes on with the node.
func (e *Engine) qualifyHold(n *node, held *records.Hold) *records.Hold {
	verdict := e.builtIn.Verdict()
	if held == nil || builtin.HasToo(held.Cause, e.settings.Settings, verdict.Timing) {
		return held
	}
	taints := verdict.NodeLifecycle.On() && (n.Object.Unhealthy() || n.Quiet())
	evicts := verdict.TaintEviction.On() && n.HasNoExecuteTaint()
	if !taints && !evicts {
		return held
	}
	qualified := *held
	qualified.Detail += "; this does not stop " + records.BuiltInName
	return &qualified
}
