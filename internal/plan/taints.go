package plan

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// updateTaints keeps a node's taints, annotations and labels in line with its state.
func (p planner) updateTaints() {
	mode, down := taints.Keep, p.Zones.Cluster().Down()
	if AwaitsTaint(p.Object) && p.admit(down) {
		mode = taints.Add
	}
	if down {
		mode = taints.Lift
	}
	own := p.ownTaints()
	// The attach/detach controller believes the out-of-service taint even on a Ready node, so Unknown comes first.
	if p.releasing() && p.Object.Ready == v1.ConditionUnknown && p.leaseFresh() && p.PauseFresh {
		own.AddOutOfService = p.Proof.TaintTime
	}
	own.RemoveOutOfService = p.Errands.RemoveOutOfService != ""
	p.Taints = taints.Plan(p.Object, mode, own, p.Now)
	p.Annotations = annotationChanges(p.View, p.Taints)
	var reason string
	switch {
	case slices.ContainsFunc(p.Taints.Added, taints.IsOutOfService):
		reason = p.Proof.Reason
	case slices.ContainsFunc(p.Taints.Removed, taints.IsOutOfService):
		reason = p.Errands.RemoveOutOfService
	case !p.Taints.Any() && len(p.Object.LabelFixes) == 0 && len(p.Annotations) == 0:
		return
	case down && slices.ContainsFunc(p.Taints.Removed, taints.IsLifecycle):
		reason = zones.FullDisruption.Detail
	case slices.ContainsFunc(p.Taints.Added, taints.IsUnhealthy):
		reason = ruleReason(p.View)
	default:
		reason = "follows the node's state; Ready is " + string(cmp.Or(p.Object.Ready, "missing"))
	}
	p.intend(Intent{Send: action.UpdateNode, Reason: reason})
}

// annotationChanges returns the annotations that change together with the taints. An empty value removes its key.
func annotationChanges(v *View, change taints.Change) map[string]string {
	var changes map[string]string
	set := func(key, value string) {
		old, exists := v.Object.Annotations[key]
		if old == value && exists == (value != "") {
			return
		}
		if changes == nil {
			changes = map[string]string{}
		}
		changes[key] = value
	}
	if change.Swapped {
		set(kube.SwappedAtAnnotation, kube.Stamp(v.Now))
	} else if change.StartsEviction() || !slices.ContainsFunc(change.Taints, taints.IsLifecycle) {
		set(kube.SwappedAtAnnotation, "")
	}
	for _, key := range v.Errands.RemoveAnnotations {
		set(key, "")
	}
	return changes
}

// AwaitsTaint reports whether a node is unhealthy and has no lifecycle NoExecute taint yet.
func AwaitsTaint(n *kube.Node) bool {
	return n.Unhealthy() && !slices.ContainsFunc(n.Taints, taints.IsLifecycle)
}

// admit reports whether an unhealthy node may get its NoExecute taint now. It waits in
// its zone's line for that, but steps out while it would hold up the others.
func (p planner) admit(down bool) bool {
	p.Queues[zones.TaintQueue] = !down && p.Holds.Alone&hold.Tainting == 0 && p.mayWriteTaints()
	if held := p.held(hold.Tainting); held != nil {
		p.intend(Intent{Step: AddTaint, Held: held})
		return false
	}
	if !p.Queues[zones.TaintQueue] || !p.Membership.Queue(zones.TaintQueue).IsNext(p.Name) {
		p.intend(Intent{Step: AwaitTaintTurn, Held: p.Membership.Pace().Brake})
		return false
	}
	p.Pace = new(p.Zones.PaceCountingLateNodes(p.Membership.Zone, p.TrackedNode))
	intent, admitted := Intent{Step: AddTaint, Held: p.Pace.Brake}, false
	switch opens, landing := p.Membership.TaintOpens(*p.Pace); {
	case !landing.IsZero() && !p.hangs(true, landing):
	case p.Pace.Rate > 0 && p.reached(opens):
		admitted = p.lookAtPause()
	default:
		// Any other node's heartbeat can change the rate.
		if p.wake(p.Now.Add(reachability.Tick)); p.Pace.Rate > 0 {
			intent.At = opens
		}
	}
	p.intend(intent)
	return admitted
}

func (p planner) mayWriteTaints() bool {
	a := p.Attempts()
	return p.mayTry(a.Backoff(action.NodeTaints)) && !p.hangs(a.Writing, a.Sent) &&
		(!a.Stale || p.mayTry(&a.Read.Backoff) && !p.hangs(a.Read.Busy, a.Read.Sent))
}
