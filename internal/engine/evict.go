package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// duePod is a pod whose deadline has come.
type duePod struct {
	*pod
	eviction.Deadline
	// overdue says that it came due while we could not act.
	overdue bool
}

func (e *Engine) removePods(n *node) (action.Request, bool) {
	request, evicting := e.evictPods(n)
	if drain, draining := e.drainPods(n); !evicting {
		return drain, draining
	}
	return request, true
}

func (e *Engine) evictPods(n *node) (action.Request, bool) {
	if len(n.clocks) == 0 && !n.hasDeadlines {
		return none()
	}
	due, backlogged := e.duePods(n)
	backlogged = backlogged && !e.removalsHang(n)
	e.enqueue(n.zone.backlog, n, backlogged)
	itsTurn := backlogged && e.backlogOpen(n)
	due = slices.DeleteFunc(due, func(d duePod) bool { return d.overdue && !itsTurn && e.awaitsTurn(n, d.pod) })
	e.countBudgetWaits(n, due)
	for _, d := range due {
		if request, ok := e.evict(n, d); ok {
			return request, true
		}
	}
	return none()
}

// duePods returns the pods that may go now but for pacing, and whether any needs
// it. It also notes what comes next for the node.
func (e *Engine) duePods(n *node) (due []duePod, backlogged bool) {
	var next eviction.Deadline
	var held *records.Hold
	lifecycleHold, otherHold := cmp.Or(e.evictionHold(), e.newGraceHold(n), e.comebackHold(n)), e.pauseHold()
	doomed := 0
	for _, p := range n.pods {
		if p.obj.Terminating && p.obj.Condemned || p.work != nil && p.work.removed {
			continue
		}
		lifecycle, other := e.evictionPolicy.Deadlines(n.clocks, n.obj.Ready, p.obj.Tolerations, p.arrived)
		if e.wholeCluster().Down() {
			lifecycle = eviction.Deadline{}
		}
		first := eviction.Earlier(lifecycle, other)
		if p.doomed && !first.Set() && e.settings.TaintEviction && !p.obj.Terminating {
			e.announceReprieve(p)
		}
		if p.doomed = first.Set(); !p.doomed {
			continue
		}
		if !p.obj.Terminating {
			doomed, next = doomed+1, eviction.Earlier(next, first)
			held = cmp.Or(held, delaying(lifecycleHold, lifecycle), delaying(otherHold, other))
		}
		e.wake(n, lifecycle.At)
		e.wake(n, other.At)
		switch {
		case !e.settings.TaintEviction:
		case other.Due(e.now) && otherHold == nil:
			due = append(due, duePod{pod: p, Deadline: other})
		case !lifecycle.Due(e.now) || lifecycleHold != nil:
		case lifecycle.At.Before(n.comeback.ended) && e.now.Before(n.comeback.lingers):
			e.wake(n, n.comeback.lingers)
			held = cmp.Or(held, &records.Hold{Cause: records.Returning, Detail: "its kubelet is back, and gets time to become Ready", Until: n.comeback.lingers})
		case p.obj.Terminating && lifecycle.At.Before(e.holds.resumed) && e.now.Before(e.holds.backlogOpens):
			e.wake(n, e.holds.backlogOpens)
		default:
			// A pod that is leaving anyway takes no turn.
			overdue := lifecycle.At.Before(e.resumed(n)) && !p.obj.Terminating
			due = append(due, duePod{p, lifecycle, overdue})
			// A pod that cannot be removed must not keep the whole zone waiting.
			backlogged = overdue && e.awaitsTurn(n, p) && e.mayTryRemoval(n, p) || backlogged
		}
	}
	switch n.hasDeadlines = doomed > 0; {
	case doomed == 0:
	case !e.settings.TaintEviction:
		n.expect(fmt.Sprintf("leave %s to kube-controller-manager", podCount(doomed)), time.Time{}, nil)
	default:
		n.expect(fmt.Sprintf("evict the first of %s", podCount(doomed)), next.At, held)
	}
	return due, backlogged
}

// mayTryRemoval reports whether neither the removal nor a read before it is backed off.
func (e *Engine) mayTryRemoval(n *node, p *pod) bool {
	return e.mayTry(n, &p.w().removal) && e.mayTry(n, &p.w().read.retry) && e.mayTry(n, &n.w().read.retry)
}

// delaying returns a hold unless it will be over by the deadline.
func delaying(hold *records.Hold, deadline eviction.Deadline) *records.Hold {
	if hold == nil || !deadline.Set() || !hold.Until.IsZero() && hold.Until.Before(deadline.At) {
		return nil
	}
	return hold
}

func podCount(count int) string {
	if count == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", count)
}

// awaitsTurn reports whether an overdue pod needs its node to take a turn. One that
// failed needs another once the zone has moved on, or the pods of many nodes
// would go together when removals work again.
func (e *Engine) awaitsTurn(n *node, p *pod) bool {
	return n.released.Before(e.resumed(n)) || p.failedIn(n.released) && n.zone.released.After(n.released)
}

func (p *pod) failedIn(turn time.Time) bool { return p.work != nil && p.work.failedTurn.Equal(turn) }

// backlogOpen reports whether it is this node's turn to lose its overdue pods.
func (e *Engine) backlogOpen(n *node) bool {
	hold := &records.Hold{Cause: records.Backlog, Detail: "its pods came due while nothing could be evicted, and such nodes go one by one"}
	if q := n.zone.backlog; q.Head() == n.name {
		hold.Until = health.Later(e.holds.backlogOpens, q.OpensAt(e.zonePolicy.Rate))
		if !e.now.Before(hold.Until) {
			return true
		}
		e.wake(n, hold.Until)
	}
	n.expect("", time.Time{}, hold)
	return false
}

// release ends a node's turn in the backlog: the rest of its overdue pods may follow.
func (e *Engine) release(n *node) {
	if q := n.zone.backlog; q.Head() == n.name {
		n.released, n.zone.released = e.now, e.now
		q.Landed(e.now)
		e.enqueue(q, n, false)
	}
}

// pacedDone spaces the zone's next turn from when this one's removals landed.
func (e *Engine) pacedDone(n *node, p *pod, result action.Result) {
	switch {
	case result.WriteFailed():
		if p != nil {
			p.work.failedTurn = n.released
		}
	case result.Kind == action.CondemnPod:
		// The turn is used only by the deletion that follows.
	case result.At.Equal(n.released), result.Outcome == action.OK && p != nil && p.failedIn(n.released):
		n.zone.backlog.Landed(e.now)
	}
}

// evict returns the next request that brings a due pod closer to deletion.
func (e *Engine) evict(n *node, d duePod) (action.Request, bool) {
	w := d.w()
	request := action.Request{Kind: action.DeletePod, Due: d.At, Paced: d.overdue}
	if waitEnds, waiting := e.budgetWaitEnds(d); waiting {
		request.Kind = action.EvictPod
		e.wake(n, waitEnds)
		n.expect("", time.Time{}, budgetHold(d.pod, waitEnds))
	} else {
		if w.overBudget {
			w.overBudget, w.removal = false, retry{}
		}
		if !d.obj.Condemned {
			request.Kind = action.CondemnPod
		}
	}
	if !e.mayTry(n, &w.removal) || w.writing {
		return none()
	}
	request.Reason = d.Why()
	return e.removePod(n, d.pod, request)
}

// budgetHold returns nil unless a budget refused the pod's latest eviction.
func budgetHold(p *pod, until time.Time) *records.Hold {
	if !p.w().overBudget {
		return nil
	}
	return &records.Hold{Cause: records.Budget, Until: until, Detail: "a PodDisruptionBudget protects pod " + p.obj.Key()}
}

// removePod looks again before it hands out a removal: at the node, at the pause,
// and at the pod where the request itself cannot be guarded by its version.
func (e *Engine) removePod(n *node, p *pod, request action.Request) (action.Request, bool) {
	pauseFresh := e.pauseIsFresh(n)
	if !n.w().read.shows(request.Due, e.now) {
		return e.readNode(n)
	}
	if request.Kind == action.EvictPod || request.Kind == action.DrainPod {
		if !p.w().read.shows(request.Due, e.now) {
			return e.readPod(n, p)
		}
	}
	if !pauseFresh {
		return none()
	}
	return e.writePod(n, p, &p.w().removal, request)
}
