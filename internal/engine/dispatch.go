package engine

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
)

// Class is the urgency of a request; a lower one goes first.
type Class uint8

// The classes.
const (
	Housekeeping Class = iota
	LeaseChecks
	NodeConditions
	NodeTaints
	PodReadiness
	PodRemoval
	DegradedReports
	Events
	ClassCount
)

func (c Class) String() string {
	return [...]string{"housekeeping", "lease_checks", "node_conditions", "node_taints", "pod_readiness", "pod_removal", "degraded_reports", "events"}[c]
}

// slotCounts bounds the requests in flight. Each class has its own slots, so that
// writes that hang in one cannot delay another.
var slotCounts = [ClassCount]int{
	Housekeeping: 64, LeaseChecks: 32, NodeConditions: 64, NodeTaints: 32,
	PodReadiness: 32, PodRemoval: 32, DegradedReports: 4, Events: 2,
}

// A step returns the next request of its class that a node needs now. It may
// be asked any number of times: only Next turns its answer into a commitment.
type step func(*Engine, *node) (action.Request, bool)

var steps = [ClassCount]step{
	LeaseChecks:     (*Engine).checkLease,
	NodeConditions:  (*Engine).markUnknown,
	NodeTaints:      (*Engine).updateNode,
	PodReadiness:    (*Engine).findAndMarkPods,
	PodRemoval:      (*Engine).removePods,
	DegradedReports: (*Engine).reportDegraded,
}

func none() (action.Request, bool) { return action.Request{}, false }

// Next returns the most urgent request that has a slot; an event only if eventsToo. The
// caller must send it at once, and report to Done whatever becomes of it.
func (e *Engine) Next(eventsToo bool) (action.Request, Class, bool) {
	// Housekeeping goes first, but not twice in a row: a tiny budget would go to it alone.
	order := [...]Class{Housekeeping, LeaseChecks, NodeConditions, NodeTaints, PodReadiness, PodRemoval, DegradedReports, Housekeeping, Events}
	for i, class := range order {
		if i == 0 && e.lastClass == Housekeeping || class == Events && !eventsToo || e.slots[class].Busy(e.now) {
			continue
		}
		var request action.Request
		var ok bool
		switch class {
		case Housekeeping:
			request, ok = e.nextHousekeeping()
		case LeaseChecks:
			request, ok = e.nextLeaseCheck()
		case Events:
			request, ok = e.nextEvent()
		default:
			request, ok = e.nextOf(class)
		}
		if ok {
			request.At, e.lastClass = e.now, class
			request.Queue, request.Slot = uint8(class), e.slots[class].Take(ownerOf(request), e.now)
			e.begin(request)
			return request, class, true
		}
	}
	return action.Request{}, 0, false
}

func (e *Engine) nextHousekeeping() (action.Request, bool) {
	for _, next := range [...]func(*Engine) (action.Request, bool){
		(*Engine).nextProbe, (*Engine).nextHandover, (*Engine).nextWatchRepair, (*Engine).nextPoll, (*Engine).nextStatus,
	} {
		if request, ok := next(e); ok {
			return request, true
		}
	}
	return none()
}

// ownerOf returns whose share of the slots a request uses.
func ownerOf(request action.Request) string {
	switch {
	case request.Node != nil:
		return request.Node.Name
	case request.Event != nil:
		return request.Event.Object.Name
	}
	return ""
}

// nextOf leaves a node at the front of its queue until it has nothing more to ask,
// or has used up its share of the slots.
func (e *Engine) nextOf(class Class) (action.Request, bool) {
	q := &e.queues[class]
	for range q.len() {
		n := q.front()
		if !e.slots[class].Admits(n.name, e.now) {
			q.push(q.pop())
			continue
		}
		if n.obj != nil {
			if request, ok := steps[class](e, n); ok {
				return request, true
			}
			// What it waits for now may be the business of another class.
			e.touch(n)
		}
		q.pop()
		n.queued[class] = false
	}
	return none()
}

// begin notes that a request about a node or pod is on its way.
func (e *Engine) begin(request action.Request) {
	if request.Node == nil {
		return
	}
	n := e.nodes[request.Node.Name]
	e.touch(n)
	if request.Pod != nil {
		p := n.pods[n.podIndex(request.Pod.UID)]
		if request.Kind == action.ReadPod {
			p.work.read.busy, p.work.sent = true, e.now
			return
		}
		p.work.writing, p.work.sent = true, e.now
		if request.Paced && request.Kind != action.CondemnPod {
			e.release(n)
		}
		if request.Kind == action.CondemnPod || request.Kind == action.DeletePod || request.Kind == action.EvictPod {
			e.announceDeletion(p)
		}
		return
	}
	if r := n.readingFor(request.Kind); r != nil {
		r.busy, r.sent = true, e.now
		return
	}
	n.work.writing, n.work.sent = true, e.now
	if request.Taints.StartsEviction() {
		n.zone.landing = e.now
	}
}

// hangs reports whether a request has been out for so long that its node must give
// up its turn in a zone. If not, it has the node planned again when that would be so.
func (e *Engine) hangs(n *node, out bool, sent time.Time) bool {
	limit := sent.Add(e.interval())
	if out {
		e.wake(n, limit)
	}
	return out && !e.now.Before(limit)
}

// removalsHang reports whether a request hangs that a node's removals wait for.
func (e *Engine) removalsHang(n *node) bool {
	return e.hangs(n, n.w().read.busy, n.w().read.sent) || slices.ContainsFunc(n.pods, func(p *pod) bool {
		return p.work != nil && e.hangs(n, p.work.writing || p.work.read.busy, p.work.sent)
	})
}

func (n *node) readingFor(kind action.Kind) *reading {
	switch kind {
	case action.ReadLease:
		return &n.w().leaseRead
	case action.ReadNode:
		return &n.w().read
	case action.List:
		return &n.w().podListing
	}
	return nil
}

// writeNode returns a write to a node, or the read that must come first.
func (e *Engine) writeNode(n *node, r *retry, request action.Request) (action.Request, bool) {
	switch {
	case !e.mayTry(n, r) || n.work.writing:
		return none()
	case n.work.stale:
		return e.readNode(n)
	}
	request.Node = n.obj
	return request, true
}

func (e *Engine) readNode(n *node) (action.Request, bool) {
	if r := &n.w().read; r.busy || !e.mayTry(n, &r.retry) {
		return none()
	}
	return action.Request{Kind: action.ReadNode, Node: n.obj}, true
}

// writePod returns a write to a pod, or the read that must come first.
func (e *Engine) writePod(n *node, p *pod, r *retry, request action.Request) (action.Request, bool) {
	// A pod that changes faster than we can write must not escape that way. Having
	// just read it is then the best guard that there is.
	request.AnyVersion = r.conflicts >= freeConflicts
	switch {
	case !e.mayTry(n, r) || p.work.writing:
		return none()
	case p.work.stale || request.AnyVersion && !p.work.read.shows(time.Time{}, e.now):
		return e.readPod(n, p)
	}
	request.Node, request.Pod = n.obj, p.obj
	return request, true
}

func (e *Engine) readPod(n *node, p *pod) (action.Request, bool) {
	if r := &p.w().read; r.busy || !e.mayTry(n, &r.retry) {
		return none()
	}
	return action.Request{Kind: action.ReadPod, Node: n.obj, Pod: p.obj}, true
}
