package zones

import (
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Queue returns one of a node's pacers.
func (s *Membership) Queue(line QueueKind) *Queue { return s.lines[line] }

// SetQueues puts a node into the lines that it wants, and takes it out of the others.
func (zs *Zones) SetQueues(seat *Membership, wanted [QueueKindCount]bool) {
	for line, pacer := range seat.lines {
		zs.wait(pacer, seat.node.Name, wanted[line])
	}
}

func (zs *Zones) wait(pacer *Queue, node string, waiting bool) {
	head := pacer.head
	if pacer.set(node, waiting); pacer.head != head && pacer.head != node {
		zs.onTurn(pacer.head)
	}
}

// TaintOpens returns when a node may be tainted at a pace, and when the taint that is on its way
// was sent, if any is. One that hangs may land at any time, so it counts as if it had. Under a
// brake all of the zone's queues share the rate.
func (s *Membership) TaintOpens(pace Pace) (opens, landing time.Time) {
	for _, q := range s.queues {
		if q == s.queue || pace.Brake != nil {
			landing = kube.Later(landing, q.landing)
			opens = kube.Later(opens, kube.Later(kube.Later(q.lines[TaintQueue].landed, q.landing).Add(Spacing(pace.Rate)), q.unsure))
		}
	}
	return opens, landing
}

// EstimateTaintTimes estimates when each node that waits will get its taint.
func (zs *Zones) EstimateTaintTimes() map[string]time.Time {
	turns := map[string]time.Time{}
	for _, z := range zs.byKey {
		for _, q := range z.queues {
			if line := q.lines[TaintQueue]; q.pace.Rate > 0 {
				at := kube.Later(line.OpensAt(q.pace.Rate), zs.monitor.Now())
				for _, name := range slices.SortedFunc(maps.Keys(line.tickets), func(a, b string) int { return line.tickets[a] - line.tickets[b] }) {
					turns[name], at = at, at.Add(Spacing(q.pace.Rate))
				}
			}
		}
	}
	return turns
}

// AwaitsTurn reports whether an overdue pod needs its node to take a turn in the Backlog,
// given when evictions resumed. One that failed needs another once the zone has moved
// on, or the pods of many nodes would go together when removals work again.
func (s *Membership) AwaitsTurn(p *cache.PodInfo, resumed time.Time) bool {
	return s.turn.Before(resumed) || p.Attempts().FailedTurn.Equal(s.turn) && s.released.After(s.turn)
}

// Sent notes a request that uses a node's turn.
func (zs *Zones) Sent(seat *Membership, request *action.Request) {
	switch backlog := seat.lines[BacklogQueue]; {
	case request.Taints.StartsEviction():
		seat.lines[TaintQueue].land(seat.landing)
		seat.landing, request.Queue = request.At, seat.name
	case request.Paced && request.Kind.Traits().Removes && backlog.head == seat.node.Name:
		// The rest of its overdue pods may follow.
		seat.turn, seat.released = request.At, request.At
		backlog.land(request.At)
		zs.wait(backlog, seat.node.Name, false)
	}
}

// TaintDone spaces a zone's next taint from one that may have landed.
func (zs *Zones) TaintDone(result action.Result) {
	z, now := zs.byKey[result.Node.Zone], zs.monitor.Now()
	if z == nil || z.queues[result.Queue] == nil {
		return
	}
	q := z.queues[result.Queue]
	if q.landing.Equal(result.At) {
		q.landing = time.Time{}
	}
	if now.Sub(result.At) >= zs.monitor.Interval() {
		q.lines[TaintQueue].land(result.At)
	}
	switch result.Outcome {
	case action.OK, action.Lost:
		q.lines[TaintQueue].land(now)
	case action.Failed:
		q.unsure = now.Add(min(Spacing(zs.Rate), time.Second))
	}
	for _, name := range slices.Sorted(maps.Keys(z.queues)) {
		zs.onTurn(z.queues[name].lines[TaintQueue].head)
	}
}

// RemovalDone spaces a zone's next turn from when a removal landed. p is nil if the pod is gone.
func (zs *Zones) RemovalDone(seat *Membership, p *cache.PodInfo, result action.Result) {
	switch now := zs.monitor.Now(); {
	case result.Kind == action.DrainPod && (result.Outcome == action.OK || result.Outcome == action.Lost):
		seat.lines[DrainQueue].land(now)
	case !result.Paced:
	case result.WriteFailed():
		if p != nil {
			p.EditAttempts().FailedTurn = seat.turn
		}
	case !result.Kind.Traits().Removes:
	case result.At.Equal(seat.turn), result.Outcome == action.OK && p != nil && p.Attempts().FailedTurn.Equal(seat.turn):
		seat.lines[BacklogQueue].land(now)
	}
}
