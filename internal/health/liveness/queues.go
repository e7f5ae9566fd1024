package liveness

import (
	"container/list"
	"iter"
	"slices"
	"time"
)

// heartbeatQueue holds the nodes that become quiet after the same timeout. A heartbeat moves its node to the back,
// so the node at the front is always the next to time out. A heartbeat thus costs O(1), and needs no timer.
type heartbeatQueue struct {
	timeout time.Duration
	// nodes is never empty.
	nodes list.List
}

func nodeAt(element *list.Element) *TrackedNode { return element.Value.(*TrackedNode) }

// Quiet reports whether the node has been silent for long enough to need judging. Blind time counts here too, so
// a quiet node may still be Alive.
func (n *TrackedNode) Quiet() bool { return n.queue == nil }

// enqueue puts a node that was heard just now at the back of its queue.
func (t *Tracker) enqueue(n *TrackedNode) {
	timeout := n.quietAfter()
	if n.queue != nil && n.queue.timeout == timeout {
		n.queue.nodes.MoveToBack(n.element)
		return
	}
	t.makeQuiet(n)
	delete(t.quiet, n)
	n.queue = t.queueFor(timeout)
	n.element = n.queue.nodes.PushBack(n)
}

func (t *Tracker) queueFor(timeout time.Duration) *heartbeatQueue {
	for _, queue := range t.queues {
		if queue.timeout == timeout {
			return queue
		}
	}
	queue := &heartbeatQueue{timeout: timeout}
	t.queues = append(t.queues, queue)
	return queue
}

// makeQuiet moves a node from its queue, if it is in one, to the quiet set.
func (t *Tracker) makeQuiet(n *TrackedNode) {
	t.revision++
	t.quiet[n] = struct{}{}
	if n.queue == nil {
		return
	}
	n.queue.nodes.Remove(n.element)
	n.queue = nil
	n.element = nil
	t.queues = slices.DeleteFunc(t.queues, func(queue *heartbeatQueue) bool { return queue.nodes.Len() == 0 })
}

// Next returns the node that will become quiet first, and when. It returns nil if all nodes are quiet.
func (t *Tracker) Next() (*TrackedNode, time.Time) {
	var first *TrackedNode
	var firstAt time.Time
	for _, queue := range t.queues {
		n := nodeAt(queue.nodes.Front())
		quietAt := n.heard.At.Add(queue.timeout)
		if first == nil || quietAt.Before(firstAt) {
			first = n
			firstAt = quietAt
		}
	}
	return first, firstAt
}

// PopQuiet returns a node that has just become quiet, or nil.
func (t *Tracker) PopQuiet() *TrackedNode {
	n, quietAt := t.Next()
	if n == nil || quietAt.After(t.monitor.Now()) {
		return nil
	}
	t.makeQuiet(n)
	return n
}

// MaybeSilent yields every node that may be part of a wide failure, and whether it counts as silent. All that asks
// whether too many nodes are silent counts these, each against a threshold of its own.
func (t *Tracker) MaybeSilent() iter.Seq2[*TrackedNode, bool] {
	return func(yield func(*TrackedNode, bool) bool) {
		for n, late := range t.NotHeardSince(t.Cutoff(nil)) {
			if !yield(n, late || n.FoundUnknown()) {
				return
			}
		}
	}
}

// NotHeardSince yields the quiet nodes, and all others not heard since the cutoff. With each it yields whether the node
// counts as late. The cost grows only with the number of nodes yielded.
func (t *Tracker) NotHeardSince(cutoff time.Time) iter.Seq2[*TrackedNode, bool] {
	countsAsLate := func(n *TrackedNode) bool {
		missedCutoff := n.Lease != nil && n.heard.At.Before(cutoff)
		return missedCutoff || t.Late(n)
	}
	return func(yield func(*TrackedNode, bool) bool) {
		for n := range t.quiet {
			if !yield(n, countsAsLate(n)) {
				return
			}
		}
		for _, queue := range t.queues {
			for element := queue.nodes.Front(); element != nil; element = element.Next() {
				n := nodeAt(element)
				if !n.heard.At.Before(cutoff) {
					break
				}
				if !yield(n, countsAsLate(n)) {
					return
				}
			}
		}
	}
}
