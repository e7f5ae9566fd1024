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
	switchingOff
)

// hold is a time in which the controller surely may not do some kinds of work.
type hold struct {
	name        string
	from, until time.Time
	forbids     []work
	// covers is asked while a write is judged.
	covers func(node string) bool
}

// MassSilence says that the given nodes send nothing over at least
// the given time, which is shorter than the hold's limit.
func (o *Observer) MassSilence(nodes []string, from, until time.Time) {
	o.addHold(hold{
		name:    "mass silence",
		from:    from.Add(2 * o.rules.RenewInterval), // A node is late only then.
		until:   until,
		forbids: []work{podMarking, lifecycleTainting, lifecycleEviction, switchingOff},
		covers:  func(node string) bool { return slices.Contains(nodes, node) && o.massSilent(nodes, from) },
	})
}

func (o *Observer) addHold(h hold) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holds = append(o.holds, h)
}

// binds reports whether a hold surely covered a node from the decision to the write being judged.
func (o *Observer) binds(h hold, node string) bool {
	return h.from.Before(o.decidedSince()) && o.now.latest.Before(h.until) && h.covers(node)
}

// checkHolds judges work that was done on a node against every hold.
func (o *Observer) checkHolds(done work, node, what string) {
	for _, h := range o.holds {
		if slices.Contains(h.forbids, done) && o.binds(h, node) {
			o.violate(HoldIgnored, "%s during the %s of %s to %s", what, h.name, clock(h.from), clock(h.until))
		}
	}
}
