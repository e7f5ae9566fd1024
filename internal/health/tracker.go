package health

import (
	"container/list"
	"iter"
	"maps"
	"slices"
	"time"
)

// Pulse is what a Tracker knows of one node. It must not be copied once tracked.
type Pulse struct {
	Name  string
	Heard Stamp

	lane  *lane
	place *list.Element
}

// lane holds the nodes that are allowed equally long silences. A heartbeat moves
// a node to the back, so the front is always the next to run out.
type lane struct {
	allowance time.Duration
	pulses    list.List
}

// Tracker finds the nodes that have gone quiet. A heartbeat costs O(1), and
// nodes that keep beating cost nothing else.
type Tracker struct {
	lanes []*lane
	quiet map[*Pulse]struct{}
}

// NewTracker returns an empty Tracker.
func NewTracker() *Tracker { return &Tracker{quiet: map[*Pulse]struct{}{}} }

// Beat records a heartbeat, after which the node may be silent for allowance
// before Expire names it. Stamps must come in order.
func (t *Tracker) Beat(p *Pulse, at Stamp, allowance time.Duration) {
	p.Heard = at
	if p.lane != nil && p.lane.allowance == allowance {
		p.lane.pulses.MoveToBack(p.place)
		return
	}
	t.Forget(p)
	i := slices.IndexFunc(t.lanes, func(l *lane) bool { return l.allowance == allowance })
	if i < 0 {
		i, t.lanes = len(t.lanes), append(t.lanes, &lane{allowance: allowance})
	}
	p.lane, p.place = t.lanes[i], t.lanes[i].pulses.PushBack(p)
}

// Presume counts a node as quiet from the start, last heard at the given time.
func (t *Tracker) Presume(p *Pulse, heard Stamp) {
	t.Forget(p)
	p.Heard = heard
	t.quiet[p] = struct{}{}
}

// Forget stops tracking a node.
func (t *Tracker) Forget(p *Pulse) {
	if p.lane == nil {
		delete(t.quiet, p)
		return
	}
	if p.lane.pulses.Remove(p.place); p.lane.pulses.Len() == 0 {
		t.lanes = slices.DeleteFunc(t.lanes, func(l *lane) bool { return l == p.lane })
	}
	p.lane, p.place = nil, nil
}

// Quiet reports whether a tracked node has run out of its allowance. That is by
// the plain clock: whether it is late is for Sight to say.
func (p *Pulse) Quiet() bool { return p.lane == nil }

// Next returns the node that runs out first, and when; nil if there is none.
func (t *Tracker) Next() (next *Pulse, at time.Time) {
	for _, l := range t.lanes {
		p := pulseAt(l.pulses.Front())
		if due := p.Heard.At.Add(l.allowance); next == nil || due.Before(at) {
			next, at = p, due
		}
	}
	return next, at
}

// Expire returns a node that has just run out, or nil.
func (t *Tracker) Expire(now time.Time) *Pulse {
	p, at := t.Next()
	if p == nil || at.After(now) {
		return nil
	}
	t.Presume(p, p.Heard)
	return p
}

// Suspects yields the quiet nodes and all others not heard since the cutoff. It
// costs no more than it yields.
func (t *Tracker) Suspects(cutoff time.Time) iter.Seq[*Pulse] {
	return func(yield func(*Pulse) bool) {
		for p := range maps.Keys(t.quiet) {
			if !yield(p) {
				return
			}
		}
		for _, l := range t.lanes {
			for e := l.pulses.Front(); e != nil && pulseAt(e).Heard.At.Before(cutoff); e = e.Next() {
				if !yield(pulseAt(e)) {
					return
				}
			}
		}
	}
}

func pulseAt(e *list.Element) *Pulse { return e.Value.(*Pulse) }
