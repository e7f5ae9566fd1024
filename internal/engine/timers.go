package engine

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"
	"time"
)

// timer is when a node asked to be planned again; zero if it did not.
type timer struct {
	at    time.Time
	index int
}

// timers is a heap of the nodes that have one. Healthy nodes are never in it.
type timers []*node

func (h timers) Len() int { return len(h) }

func (h timers) Less(i, j int) bool {
	return cmp.Or(h[i].timer.at.Compare(h[j].timer.at), strings.Compare(h[i].Name, h[j].Name)) < 0
}

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timer.index, h[j].timer.index = i, j
}

func (h *timers) Push(item any) {
	n := item.(*node)
	n.timer.index, *h = len(*h), append(*h, n)
}

func (h *timers) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}

// set replaces a node's timer. The zero time cancels it.
func (h *timers) set(n *node, at time.Time) {
	if !n.timer.at.IsZero() {
		heap.Remove(h, n.timer.index)
	}
	if n.timer.at = at; !at.IsZero() {
		heap.Push(h, n)
	}
}

func (h timers) next() time.Time {
	if len(h) == 0 {
		return time.Time{}
	}
	return h[0].timer.at
}

func (h *timers) popDue(now time.Time) *node {
	if len(*h) == 0 || h.next().After(now) {
		return nil
	}
	n := (*h)[0]
	h.set(n, time.Time{})
	return n
}
