package observer

import (
	"slices"
	"time"
)

// work is a kind of write that a hold can forbid.
type work int

const (
	podMarking work = iota
	lifecycleTainting
	lifecycleEviction
	otherEviction
)

type hold struct {
	name        string
	from, until time.Time
	forbids     []work
	// nodes is nil if the hold covers every node.
	nodes []string
}

// Paused says that a pause is in force over at least the given time.
func (o *Observer) Paused(from, until time.Time) {
	// The controller may trust its last look at the pause for a second.
	o.addHold(hold{"pause", from.Add(time.Second), until, []work{lifecycleTainting, lifecycleEviction, otherEviction}, nil})
}

// MassSilence says that the given nodes, enough to pass the threshold, send
// nothing over at least the given time, which is shorter than the hold's limit.
func (o *Observer) MassSilence(nodes []string, from, until time.Time) {
	late := from.Add(2 * o.rules.RenewInterval)
	o.addHold(hold{"mass silence", late, until, []work{podMarking, lifecycleTainting, lifecycleEviction}, nodes})
}

func (o *Observer) addHold(h hold) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holds = append(o.holds, h)
}

func (o *Observer) checkHolds(done work, node, what string) {
	for _, h := range o.holds {
		covered := slices.Contains(h.forbids, done) && (h.nodes == nil || slices.Contains(h.nodes, node))
		if covered && h.from.Before(o.decidedSince()) && o.now.latest.Before(h.until) {
			o.violate(HoldIgnored, "%s during the %s of %s to %s", what, h.name, clock(h.from), clock(h.until))
		}
	}
}
