package engine

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"
	"time"
)

// timer is when a node asked to be reconciled again. The time is zero if it did not.
type timer struct {
	at time.Time
	// index is the node's place in the heap.
	index int
}

// timers is a heap of the nodes that have a timer, the earliest first. Healthy nodes are never in it.
type timers []*node

// set replaces a node's timer. The zero time leaves it without one.
func (h *timers) set(n *node, at time.Time) {
	h.cancel(n)
	if !at.IsZero() {
		n.timer.at = at
		heap.Push(h, n)
	}
}

func (h *timers) cancel(n *node) {
	if !n.timer.at.IsZero() {
		heap.Remove(h, n.timer.index)
		n.timer = timer{}
	}
}

// next returns the time of the earliest timer, or the zero time.
func (h timers) next() time.Time {
	if len(h) == 0 {
		return time.Time{}
	}
	return h[0].timer.at
}

// popDue takes out and returns a node whose timer is due, or nil.
func (h *timers) popDue(now time.Time) *node {
	if len(*h) == 0 || h.next().After(now) {
		return nil
	}
	n := (*h)[0]
	h.cancel(n)
	return n
}

// The rest implements heap.Interface.

func (h timers) Len() int { return len(h) }

func (h timers) Less(i, j int) bool {
	return cmp.Or(h[i].timer.at.Compare(h[j].timer.at), strings.Compare(h[i].Name, h[j].Name)) < 0
}

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timer.index = i
	h[j].timer.index = j
}

func (h *timers) Push(item any) {
	n := item.(*node)
	n.timer.index = len(*h)
	*h = append(*h, n)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	n := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return n
}
