package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones"
)

const taintInTurn = "add the NoExecute taint in its turn"

func (n *node) awaitsNoExecute() bool {
	return n.obj.Unhealthy() && !slices.ContainsFunc(n.obj.Taints, taints.IsLifecycle)
}

// queueForTaint keeps a node in its zone's queue while it needs a NoExecute
// taint. One whose writes fail or hang steps out, so that it holds up no other.
func (e *Engine) queueForTaint(n *node) {
	e.enqueue(n.zone.tainting, n, n.awaitsNoExecute() && !e.wholeCluster().Down() && e.newGraceHold(n) == nil && e.mayWriteTaints(n))
}

func (e *Engine) mayWriteTaints(n *node) bool {
	w := n.w()
	return e.mayTry(n, &w.spec) && !e.hangs(n, w.writing, w.sent) &&
		(!w.stale || e.mayTry(n, &w.read.retry) && !e.hangs(n, w.read.busy, w.read.sent))
}

func (e *Engine) updateNode(n *node) (action.Request, bool) {
	mode := taints.Keep
	if n.awaitsNoExecute() && e.admit(n) {
		mode = taints.Add
	}
	if e.wholeCluster().Down() {
		mode = taints.Lift
	}
	change := taints.Plan(n.obj, mode, e.wantsDegradedTaint(n), e.now)
	note := n.obj.SwapNote
	switch {
	case change.Swapped:
		note = e.now.UTC().Format(time.RFC3339)
	case change.StartsEviction() || !slices.ContainsFunc(change.Taints, taints.IsLifecycle):
		note = ""
	}
	if !change.Any() && note == n.obj.SwapNote && len(n.obj.LabelFixes) == 0 {
		return none()
	}
	reason := fmt.Sprintf("follows the node's state; Ready is %s", cmp.Or(n.obj.Ready, "missing"))
	if mode == taints.Lift && slices.ContainsFunc(change.Removed, taints.IsLifecycle) {
		reason = fullDisruptionHold().Detail
	}
	return e.writeNode(n, &n.w().spec, action.Request{Kind: action.UpdateNode, Taints: change, SwapNote: note, Reason: reason})
}

// admit reports whether an unhealthy node may get its NoExecute taint now.
func (e *Engine) admit(n *node) bool {
	const step = "add the NoExecute taint"
	z := n.zone
	held := cmp.Or(e.evictionHold(), e.newGraceHold(n))
	switch {
	case e.wholeCluster().Down():
		n.expect(step, time.Time{}, cmp.Or(held, fullDisruptionHold()))
		return false
	case held != nil:
		n.expect(step, time.Time{}, held)
		return false
	case z.tainting.Head() != n.name:
		n.expect(taintInTurn, time.Time{}, z.brake)
		return false
	}

	rate, brake := e.waryRate(n)
	if z.rate = rate; !sameHold(brake, z.brake) {
		z.brake = brake
		e.touchTroubled()
	}
	if !z.landing.IsZero() && !e.hangs(n, true, z.landing) {
		n.expect(step, time.Time{}, brake)
		return false
	}
	// A taint that hangs may land at any time, so it counts as if it had.
	z.tainting.Landed(z.landing)
	opens := health.Later(z.tainting.OpensAt(rate), z.unsure)
	if rate == 0 || !e.now.Before(opens) {
		opens = time.Time{}
	}
	n.expect(step, opens, brake)
	if rate == 0 || !opens.IsZero() {
		// Any other node's heartbeat can change the rate.
		e.wake(n, e.now.Add(Tick))
		e.wake(n, opens)
		return false
	}
	return e.pauseIsFresh(n)
}

func sameHold(a, b *records.Hold) bool { return a == b || a != nil && b != nil && *a == *b }

// taintDone spaces the zone's next taint from this one, if it may have landed.
func (e *Engine) taintDone(result action.Result) {
	z := e.zones[result.Node.Zone]
	if z == nil {
		return
	}
	if z.landing.Equal(result.At) {
		z.landing = time.Time{}
	}
	switch result.Outcome {
	case action.OK, action.Lost:
		z.tainting.Landed(e.now)
	case action.Failed:
		z.unsure = e.now.Add(min(zones.Spacing(e.zonePolicy.Rate), time.Second))
	}
	e.touch(e.nodes[z.tainting.Head()])
}
