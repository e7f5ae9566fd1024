package liveness

import (
	"container/list"
	"iter"
	"slices"
	"time"
)

// lane holds the nodes that are allowed equally long silences. A heartbeat moves a
// node to the back, so the front is always the next to run out. A heartbeat thus
// costs O(1), and nodes that keep beating cost nothing else.
type lane struct {
	allowance time.Duration
	nodes     list.List
}

func nodeAt(e *list.Element) *TrackedNode { return e.Value.(*TrackedNode) }

// enterLane must be called in the order of the heartbeats.
func (t *Tracker) enterLane(n *TrackedNode, allowance time.Duration) {
	if n.lane != nil && n.lane.allowance == allowance {
		n.lane.nodes.MoveToBack(n.place)
		return
	}
	t.leaveLane(n)
	delete(t.quiet, n)
	i := slices.IndexFunc(t.lanes, func(l *lane) bool { return l.allowance == allowance })
	if i < 0 {
		i, t.lanes = len(t.lanes), append(t.lanes, &lane{allowance: allowance})
	}
	n.lane, n.place = t.lanes[i], t.lanes[i].nodes.PushBack(n)
}

func (t *Tracker) leaveLane(n *TrackedNode) {
	t.revision++
	if l := n.lane; l != nil {
		if l.nodes.Remove(n.place); l.nodes.Len() == 0 {
			t.lanes = slices.DeleteFunc(t.lanes, func(other *lane) bool { return other == l })
		}
	}
	n.lane, n.place, t.quiet[n] = nil, nil, struct{}{}
}

// Quiet reports whether a node would be late by the plain clock or, with fencing, has missed a renewal. Only such nodes need judging.
func (n *TrackedNode) Quiet() bool { return n.lane == nil }

// Next returns the node that falls quiet first, and when; nil if there is none.
func (t *Tracker) Next() (next *TrackedNode, at time.Time) {
	for _, l := range t.lanes {
		n := nodeAt(l.nodes.Front())
		if due := n.heard.At.Add(l.allowance); next == nil || due.Before(at) {
			next, at = n, due
		}
	}
	return next, at
}

// PopQuiet returns a node that has just fallen quiet, or nil.
func (t *Tracker) PopQuiet() *TrackedNode {
	n, at := t.Next()
	if n == nil || at.After(t.monitor.Now()) {
		return nil
	}
	t.leaveLane(n)
	return n
}

// Doubtful yields the quiet nodes and all others not heard since the cutoff, each with
// whether it counts as late. It costs no more than it yields.
func (t *Tracker) Doubtful(cutoff time.Time) iter.Seq2[*TrackedNode, bool] {
	late := func(n *TrackedNode) bool { return t.Late(n) || n.Lease != nil && n.heard.At.Before(cutoff) }
	return func(yield func(*TrackedNode, bool) bool) {
		for n := range t.quiet {
			if !yield(n, late(n)) {
				return
			}
		}
		for _, l := range t.lanes {
			for e := l.nodes.Front(); e != nil && nodeAt(e).heard.At.Before(cutoff); e = e.Next() {
				if !yield(nodeAt(e), late(nodeAt(e))) {
					return
				}
			}
		}
	}
}
