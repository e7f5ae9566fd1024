package engine

import (
	"cmp"
	"container/heap"
	"time"
)

// fifo is a queue that gives its memory back when it runs empty.
type fifo[T any] struct{ items []T }

func (q *fifo[T]) len() int    { return len(q.items) }
func (q *fifo[T]) push(item T) { q.items = append(q.items, item) }
func (q *fifo[T]) front() T    { return q.items[0] }

func (q *fifo[T]) pop() T {
	var zero T
	item := q.items[0]
	q.items[0], q.items = zero, q.items[1:]
	if len(q.items) == 0 {
		q.items = nil
	}
	return item
}

// timerHeap orders the nodes that asked to be planned again at some time.
// Healthy nodes are never in it.
type timerHeap []*node

func (h timerHeap) Len() int { return len(h) }
func (h timerHeap) Less(i, j int) bool {
	return cmp.Or(h[i].wakeAt.Compare(h[j].wakeAt), cmp.Compare(h[i].name, h[j].name)) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timerIndex, h[j].timerIndex = i, j
}

func (h *timerHeap) Push(item any) {
	n := item.(*node)
	n.timerIndex, *h = len(*h), append(*h, n)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	n := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return n
}

func (h *timerHeap) cancel(n *node) {
	if !n.wakeAt.IsZero() {
		heap.Remove(h, n.timerIndex)
		n.wakeAt = time.Time{}
	}
}

func (h *timerHeap) popDue(now time.Time) *node {
	if len(*h) == 0 || (*h)[0].wakeAt.After(now) {
		return nil
	}
	n := (*h)[0]
	h.cancel(n)
	return n
}

// wake has a node planned again no later than at. A time that has passed asks for nothing.
func (e *Engine) wake(n *node, at time.Time) {
	switch {
	case !at.After(e.now):
	case n.wakeAt.IsZero():
		n.wakeAt = at
		heap.Push(&e.timers, n)
	case at.Before(n.wakeAt):
		n.wakeAt = at
		heap.Fix(&e.timers, n.timerIndex)
	}
}
