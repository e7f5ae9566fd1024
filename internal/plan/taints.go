package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
)

// AwaitsTaint reports whether a node is unhealthy and has no lifecycle NoExecute taint yet.
func AwaitsTaint(n *kube.Node) bool {
	return n.Unhealthy() && !slices.ContainsFunc(n.Taints, taints.IsLifecycle)
}

// taintTurn is how far a node has got towards its lifecycle NoExecute taint.
type taintTurn struct {
	decision
	// queued says that the node waits in its zone's queue.
	queued bool
	// pace is the zone's rate. It is nil unless the node is at the head of the queue.
	pace *zones.Pace
	// granted says that the taint may be added now.
	granted bool
}

// awaitTaintTurn lets the unhealthy nodes of a zone get their NoExecute taints one by one, at the zone's rate.
// A node steps out of the queue while it could not use its turn, so that it keeps no other node waiting.
func awaitTaintTurn(v *View) taintTurn {
	var turn taintTurn
	if !AwaitsTaint(v.Object) {
		return turn
	}
	if !v.Zones.Cluster().Down() && !v.Holds.OnNodeAlone(hold.Tainting) {
		turn.queued, turn.Wait = mayWriteTaints(v)
	}
	turn.include(waitForHold(v, hold.Tainting))
	if held := v.Holds.Against(hold.Tainting); held != nil {
		turn.intents = []Intent{{Step: AddTaint, Held: held}}
		return turn
	}
	if !turn.queued || !v.Membership.Queue(zones.TaintQueue).IsNext(v.Name) {
		turn.intents = []Intent{{Step: AwaitTaintTurn, Held: v.Membership.Pace().Brake}}
		return turn
	}

	pace := v.Zones.PaceCountingLateNodes(v.Membership.Zone, v.TrackedNode)
	granted, expected, wait := rateAllowsTaint(v, pace)
	turn.pace = &pace
	turn.granted = granted
	turn.intents = []Intent{{Step: AddTaint, At: expected, Held: pace.Brake}}
	turn.include(wait)
	return turn
}

// rateAllowsTaint reports whether the head of the queue may be tainted now, and else when, if that is known.
func rateAllowsTaint(v *View, pace zones.Pace) (allowed bool, expected time.Time, wait Wait) {
	earliest, previousSent := v.Membership.NextTaintAt(pace)
	if !previousSent.IsZero() {
		// The zone's previous taint is in flight, and ours is spaced from when that lands.
		hanging, untilHanging := hangs(v, true, previousSent)
		if !hanging {
			return false, time.Time{}, untilHanging
		}
	}
	// Any other node's heartbeat can change the rate.
	recheck := waitUntil(v, v.Now.Add(reachability.Tick))
	if pace.Rate == 0 {
		return false, time.Time{}, recheck
	}
	if v.Now.Before(earliest) {
		recheck.include(waitUntil(v, earliest))
		return false, earliest, recheck
	}
	return v.PauseFresh, time.Time{}, waitForPauseRead(v)
}

// mayWriteTaints reports whether the write, and the read that it may need first, neither is backed off nor hangs.
func mayWriteTaints(v *View) (bool, Wait) {
	attempts := v.Attempts()
	ok, wait := makesProgress(v, attempts.Backoff(action.NodeTaints), attempts.Writing, attempts.Sent)
	if !ok || !attempts.Stale {
		return ok, wait
	}
	read := &attempts.Read
	ok, readWait := makesProgress(v, &read.Backoff, read.Busy, read.Sent)
	wait.include(readWait)
	return ok, wait
}

// makesProgress reports whether a request neither is backed off nor hangs.
func makesProgress(v *View, backoff *retry.Backoff, inFlight bool, sent time.Time) (bool, Wait) {
	ok, wait := mayTry(v, backoff)
	if !ok {
		return false, wait
	}
	hanging, untilHanging := hangs(v, inFlight, sent)
	wait.include(untilHanging)
	return !hanging, wait
}

// NodeUpdate is the change of a Node's taints and annotations, which go in one write.
type NodeUpdate struct {
	Taints taints.Change
	// Annotations are those that change. An empty value removes its key.
	Annotations map[string]string
}

// nodeUpdate returns what brings a node's taints and annotations in line with its state.
func nodeUpdate(v *View, turnGranted bool) NodeUpdate {
	noExecute := taints.Keep
	if v.Zones.Cluster().Down() {
		noExecute = taints.Lift
	} else if turnGranted {
		noExecute = taints.Add
	}

	own := ownTaints(v)
	if mayAddOutOfService(v) {
		own.AddOutOfService = v.Proof.TaintTime
	}
	own.RemoveOutOfService = v.Errands.RemoveOutOfService != ""

	change := taints.Plan(v.Object, noExecute, own, v.Now)
	return NodeUpdate{Taints: change, Annotations: annotationChanges(v, change)}
}

// annotationChanges returns the annotations that change together with the taints, or nil.
func annotationChanges(v *View, change taints.Change) map[string]string {
	var changes map[string]string
	set := func(key, value string) {
		old, exists := v.Object.Annotations[key]
		wanted := value != ""
		if old == value && exists == wanted {
			return
		}
		if changes == nil {
			changes = map[string]string{}
		}
		changes[key] = value
	}
	if change.Swapped {
		set(kube.SwappedAtAnnotation, kube.FormatTime(v.Now))
	} else if change.StartsEviction() || !slices.ContainsFunc(change.Taints, taints.IsLifecycle) {
		set(kube.SwappedAtAnnotation, "")
	}
	for _, key := range v.Errands.RemoveAnnotations {
		set(key, "")
	}
	return changes
}

// updateNode writes an update, together with any labels that need mending.
func updateNode(v *View, update NodeUpdate) decision {
	if !update.Taints.Any() && len(update.Annotations) == 0 && len(v.Object.LabelFixes) == 0 {
		return decision{}
	}
	return intend(Intent{Send: action.UpdateNode, Reason: updateReason(v, update.Taints)})
}

// updateReason explains the gravest part of a change.
func updateReason(v *View, change taints.Change) string {
	switch {
	case slices.ContainsFunc(change.Added, taints.IsOutOfService):
		return v.Proof.Reason
	case slices.ContainsFunc(change.Removed, taints.IsOutOfService):
		return v.Errands.RemoveOutOfService
	case v.Zones.Cluster().Down() && slices.ContainsFunc(change.Removed, taints.IsLifecycle):
		return zones.FullDisruption.Detail
	case slices.ContainsFunc(change.Added, taints.IsUnhealthy):
		return unhealthyReason(v)
	default:
		return "the node's state has changed, and Ready is " + string(cmp.Or(v.Object.Ready, "missing"))
	}
}
