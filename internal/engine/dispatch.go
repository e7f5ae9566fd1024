package engine

import (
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

// Next returns the most urgent request among the classes that have room. The
// caller must send it at once, and report to Done whatever becomes of it.
func (e *Engine) Next(hasRoom func(Class) bool) (action.Request, Class, bool) {
	// Housekeeping goes first, but not twice in a row: a tiny budget would go to it alone.
	order := [...]Class{Housekeeping, LeaseChecks, NodeConditions, NodeTaints, PodReadiness, PodRemoval, DegradedReports, Housekeeping, Events}
	for i, class := range order {
		if i == 0 && e.lastClass == Housekeeping || !hasRoom(class) {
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
			e.begin(request)
			return request, class, true
		}
	}
	return action.Request{}, 0, false
}

func (e *Engine) nextHousekeeping() (action.Request, bool) {
	for _, next := range [...]func(*Engine) (action.Request, bool){
		(*Engine).nextProbe, (*Engine).nextHoldRead, (*Engine).nextWatchRepair, (*Engine).nextPoll, (*Engine).nextStatus,
	} {
		if request, ok := next(e); ok {
			return request, true
		}
	}
	return none()
}

// nextOf leaves a node at the front of its queue until it has nothing more to ask.
func (e *Engine) nextOf(class Class) (action.Request, bool) {
	for q := &e.queues[class]; q.len() > 0; {
		n := q.front()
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
	if request.Pod != nil {
		p := n.pods[n.podIndex(request.Pod.UID)]
		if request.Kind == action.ReadPod {
			p.work.read.busy = true
			return
		}
		p.work.writing = true
		if request.Paced && request.Kind != action.CondemnPod {
			e.release(n)
		}
		if request.Kind == action.CondemnPod || request.Kind == action.DeletePod || request.Kind == action.EvictPod {
			e.announceDeletion(p)
		}
		return
	}
	if r := n.readingFor(request.Kind); r != nil {
		r.busy = true
		return
	}
	n.work.writing = true
	if request.Taints.StartsEviction() {
		n.zone.landing = true
	}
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
