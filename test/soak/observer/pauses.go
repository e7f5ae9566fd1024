package observer

import (
	"slices"
	"time"
)

// Scope is what a scoped pause covers: the named nodes or, if there are none, those with a label.
type Scope struct {
	Nodes    []string
	Selector Label
}

func (s Scope) covers(node nodeState) bool {
	if len(s.Nodes) > 0 {
		return slices.Contains(s.Nodes, node.Name)
	}
	return s.Selector.selects(node)
}

// scopedPause is the longest that a pause may have stood. The shortest is a hold.
type scopedPause struct {
	scope Scope
	until time.Time
}

// WillPause says that a scoped pause is about to be asked for. Call over with a time by which it has ended.
func (o *Observer) WillPause(scope Scope) (over func(time.Time)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := &scopedPause{scope: scope}
	o.scopedPauses = append(o.scopedPauses, p)
	return func(by time.Time) {
		o.mu.Lock()
		defer o.mu.Unlock()
		p.until = by
	}
}

// Paused says that a pause of the whole cluster is in force over at least the given time.
func (o *Observer) Paused(from, until time.Time) {
	o.addPause("pause", from, until, func(string) bool { return true })
}

// ScopePaused says that a scoped pause is in force over at least the given time.
func (o *Observer) ScopePaused(scope Scope, from, until time.Time) {
	o.addPause(scopedPauseName, from, until, func(node string) bool {
		return every(o.versionsInUse(node), scope.covers)
	})
}

const scopedPauseName = "scoped pause"

func (o *Observer) addPause(name string, from, until time.Time, covers func(node string) bool) {
	o.addHold(hold{
		name:    name,
		from:    from.Add(time.Second), // The controller may trust its last read of the pause for a second.
		until:   until,
		forbids: []work{lifecycleTainting, lifecycleEviction, otherEviction, switchingOff},
		covers:  covers,
	})
}

// surelyPausedAlone reports whether a scoped pause surely covered a node.
func (o *Observer) surelyPausedAlone(node string) bool {
	return slices.ContainsFunc(o.holds, func(h hold) bool { return h.name == scopedPauseName && o.binds(h, node) })
}

// maybePausedAlone reports whether a scoped pause may have covered a node.
// It gives the end of a pause as long to arrive as a policy, since both are polled.
func (o *Observer) maybePausedAlone(node string) bool {
	known := o.knownUntil(PolicyFeed)
	versions := o.versionsInUse(node)
	return slices.ContainsFunc(o.scopedPauses, func(p *scopedPause) bool {
		return outlasts(p.until, known) && slices.ContainsFunc(versions, p.scope.covers)
	})
}
