package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// From this many waiting Lease checks on, or beyond this many a second, one list replaces them.
const manyChecks, singleChecksASec = 8, 20

// sender is the nodes that have a request to send, and the slots for those in flight.
type sender struct {
	queues    [action.ClassCount]fifo.Queue[*node]
	slots     [action.ClassCount]*slots.Pool
	lastClass action.Class
	// singleChecks counts the Leases read one by one in the second from checksSince.
	singleChecks int
	checksSince  time.Time
}

func newSender() (s sender) {
	for class := range action.ClassCount {
		s.slots[class] = slots.NewPool(class.Slots())
	}
	// A request that hangs keeps its seat in the API server, where our priority level may have under 50.
	for class := action.TrafficPods; class <= action.PodRetries; class++ {
		s.slots[class] = s.slots[action.PodReadiness]
	}
	return s
}

// Next returns the most urgent request that has a slot, or nil; an event only if eventsToo.
// The caller must send it at once, and report to Done whatever becomes of it.
func (e *Engine) Next(eventsToo bool) *action.Request {
	if request := e.podWatch.Next(); request != nil {
		return request
	}
	// Housekeeping goes first, but not twice in a row: a tiny budget would go to it alone.
	again := e.sender.lastClass == action.Housekeeping
	for class := range action.Events {
		if class != action.Housekeeping || !again {
			if request := e.nextOf(class); request != nil {
				return request
			}
		}
	}
	if request := e.nextOf(action.Housekeeping); request != nil || !eventsToo {
		return request
	}
	return e.nextOf(action.Events)
}

func (e *Engine) nextOf(class action.Class) (request *action.Request) {
	now, pool := e.monitor.Now(), e.sender.slots[class]
	switch {
	case pool.Busy(now):
	case class == action.Housekeeping:
		request = e.nextHousekeeping()
	case class == action.LeaseChecks:
		request = e.nextLeaseCheck()
	case class == action.Events:
		request = e.nextEvent()
	default:
		request = e.nextPlanned(class)
	}
	if request == nil {
		return nil
	}
	request.At, request.Class, request.Slot, e.sender.lastClass = now, class, pool.Take(request.Owner(), now), class
	if request.Node != nil {
		e.sent(e.nodes[request.Node.Name], request)
	}
	return request
}

// nextPlanned leaves a node at the front of its queue until it has nothing more to ask,
// or has used up its share of the slots.
func (e *Engine) nextPlanned(class action.Class) *action.Request {
	q, now := &e.sender.queues[class], e.monitor.Now()
	for range q.Len() {
		n := q.Front()
		if !e.sender.slots[class].Admits(n.Name, now) {
			q.Push(q.Pop())
			continue
		}
		// Under a brake, another of the zone's queues may just have used the turn.
		if n.plan != nil && (!n.plan.At.Equal(now) || class == action.NodeTaints && n.plan.Taints.StartsEviction()) {
			e.replan(n)
		}
		if n.plan != nil && !n.gone {
			if request := plan.Next(e.viewOf(n), n.plan, class); request != nil {
				return request
			}
		}
		e.dequeue(class)
	}
	return nil
}

// dequeue has the node planned again, since what it waits for now may be the business of another class.
func (e *Engine) dequeue(class action.Class) {
	n := e.sender.queues[class].Pop()
	n.queued[class] = false
	e.enqueue(n)
}

// nextLeaseCheck reads few Leases one by one, which is quick, and many by list.
func (e *Engine) nextLeaseCheck() *action.Request {
	s := &e.sender
	if now := e.monitor.Now(); now.Sub(s.checksSince) >= time.Second {
		s.singleChecks, s.checksSince = 0, now
	}
	waiting := s.queues[action.LeaseChecks].Len()
	if waiting == 0 {
		return nil
	}
	request, oneByOne := e.monitor.ListLeases(waiting >= manyChecks || s.singleChecks >= singleChecksASec)
	if oneByOne {
		if request = e.nextPlanned(action.LeaseChecks); request != nil {
			s.singleChecks++
		}
	}
	return request
}

// nextEvent waits for all other work for the API server, unless that is stuck.
func (e *Engine) nextEvent() *action.Request {
	for class := range action.Events {
		if e.sender.queues[class].Len() > 0 && !class.OffCluster() && !e.sender.slots[class].Clogged(e.monitor.Now()) {
			return nil
		}
	}
	return e.events.Next(e.monitor, e.sender.slots[action.Events])
}

// sent notes that a request about a node or one of its pods is on its way.
func (e *Engine) sent(n *node, request *action.Request) {
	e.enqueue(n)
	n.Sent(request)
	e.zones.Sent(&n.membership, request)
	if request.Kind.Traits().Class != action.PodRemoval {
		return
	}
	if a := n.Pod(request.Pod.UID).EditAttempts(); request.Kind != action.DrainPod && !a.Announced {
		a.Announced = true
		e.emit(journal.Transition{Kind: journal.EvictionBegan, Node: n.Object, Pod: request.Pod})
	}
}
