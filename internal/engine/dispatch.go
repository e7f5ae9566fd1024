package engine

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

const (
	// manyLeaseReads is the number of waiting reads of Leases from which one list replaces them.
	manyLeaseReads = 8
	// leaseReadsPerSecond is the most Leases that are read one by one in a second.
	leaseReadsPerSecond = 20
)

// dispatcher has, for each class of requests, the nodes that have one to send, and the slots for those in flight.
type dispatcher struct {
	queues [action.ClassCount]fifo.Queue[*node]
	slots  [action.ClassCount]*slots.Pool
	// lastClass is that of the latest request.
	lastClass action.Class
	// leaseReads counts the Leases that were read one by one in the second that began at leaseReadsSince.
	leaseReads      int
	leaseReadsSince time.Time
}

func newDispatcher() dispatcher {
	var d dispatcher
	for class := range action.ClassCount {
		d.slots[class] = slots.NewPool(class.Slots())
	}
	// These writes to pods share their slots. One that hangs keeps its seat in the API server, where our priority
	// level may have under 50.
	for _, class := range []action.Class{action.TrafficPods, action.PodRemoval, action.PodRetries} {
		d.slots[class] = d.slots[action.PodReadiness]
	}
	d.slots[action.StatefulRelease] = d.slots[action.PodRelease]
	return d
}

// add puts a node at the back of a class's queue, unless it is in that queue already.
func (d *dispatcher) add(n *node, class action.Class) {
	if !n.dispatching[class] {
		n.dispatching[class] = true
		d.queues[class].Push(n)
	}
}

// pop takes the first node out of a class's queue.
func (d *dispatcher) pop(class action.Class) *node {
	n := d.queues[class].Pop()
	n.dispatching[class] = false
	return n
}

// Next returns the most urgent request that has a slot, or nil. It returns an event only if eventsToo.
// The caller must send the request at once, and report to Done whatever becomes of it.
func (e *Engine) Next(eventsToo bool) *action.Request {
	if request := e.podWatch.Next(); request != nil {
		return request
	}
	// Housekeeping goes first, but not twice in a row: it could use up a low rate limit alone.
	if e.dispatcher.lastClass != action.Housekeeping {
		if request := e.nextOf(action.Housekeeping); request != nil {
			return request
		}
	}
	for class := action.Housekeeping + 1; class < action.Events; class++ {
		if request := e.nextOf(class); request != nil {
			return request
		}
	}
	if request := e.nextOf(action.Housekeeping); request != nil {
		return request
	}
	if !eventsToo {
		return nil
	}
	return e.nextOf(action.Events)
}

// nextOf returns a request of one class, or nil, and notes it as sent.
func (e *Engine) nextOf(class action.Class) *action.Request {
	now := e.monitor.Now()
	pool := e.dispatcher.slots[class]
	if pool.Busy(now) {
		return nil
	}

	var request *action.Request
	switch class {
	case action.Housekeeping:
		request = e.nextHousekeeping()
	case action.LeaseChecks:
		request = e.nextLeaseRead()
	case action.Events:
		request = e.nextEvent()
	default:
		request = e.nextPlanned(class)
	}
	if request == nil {
		return nil
	}

	request.At = now
	request.Class = class
	request.Slot = pool.Take(request.Owner(), now)
	e.dispatcher.lastClass = class
	if request.Node != nil {
		e.sent(e.nodes[request.Node.Name], request)
	}
	return request
}

// sent notes that a request about a node or one of its pods is in flight.
func (e *Engine) sent(n *node, request *action.Request) {
	e.enqueue(n)
	n.Sent(request)
	e.zones.Sent(&n.membership, request)
	e.emitEvictionBegan(n, request)
}

// nextPlanned returns a request from the plan of the first node in a class's queue. The node stays at the front
// until it has nothing more to send, or has used up its share of the slots.
func (e *Engine) nextPlanned(class action.Class) *action.Request {
	queue := &e.dispatcher.queues[class]
	for range queue.Len() {
		n := queue.Front()
		if !e.dispatcher.slots[class].Admits(n.Name, e.monitor.Now()) {
			queue.Push(queue.Pop())
			continue
		}
		if request := e.requestFor(n, class); request != nil {
			return request
		}
		// What the node waits for now may be the business of another class.
		e.enqueue(e.dispatcher.pop(class))
	}
	return nil
}

// requestFor returns a node's next request of a class, or nil. It rests on a plan of this very moment.
func (e *Engine) requestFor(n *node, class action.Class) *action.Request {
	if n.deleted || n.plan == nil {
		return nil
	}
	// Under a brake, another of the zone's queues may just have used the turn.
	usesZoneTurn := class == action.NodeTaints && n.plan.Update.Taints.StartsEviction()
	if usesZoneTurn || !n.plan.At.Equal(e.monitor.Now()) {
		e.reconcile(n)
	}
	if n.plan == nil {
		return nil
	}
	view := e.viewOf(n)
	return plan.Next(&view, n.plan, class)
}

// nextLeaseRead reads few Leases one by one, which is quick, and many with one list.
func (e *Engine) nextLeaseRead() *action.Request {
	d := &e.dispatcher
	if now := e.monitor.Now(); now.Sub(d.leaseReadsSince) >= time.Second {
		d.leaseReads = 0
		d.leaseReadsSince = now
	}
	waiting := d.queues[action.LeaseChecks].Len()
	if waiting == 0 {
		return nil
	}
	many := waiting >= manyLeaseReads || d.leaseReads >= leaseReadsPerSecond
	list, oneByOne := e.monitor.ListLeases(many)
	if !oneByOne {
		return list
	}
	request := e.nextPlanned(action.LeaseChecks)
	if request != nil {
		d.leaseReads++
	}
	return request
}

// nextEvent lets events wait for all other work for the API server, unless that work is stuck.
func (e *Engine) nextEvent() *action.Request {
	d := &e.dispatcher
	for class := range action.Events {
		if class.OffCluster() || d.queues[class].Len() == 0 {
			continue
		}
		if !d.slots[class].OldestIsSlow(e.monitor.Now()) {
			return nil
		}
	}
	return e.events.Next(e.monitor, d.slots[action.Events])
}
