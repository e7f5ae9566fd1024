package observer

import (
	"slices"
	"time"
)

// Feed is a way in which the controller learns of changes.
type Feed int

// The feeds.
const (
	PolicyFeed Feed = iota
	NodeFeed
)

// outlasts reports whether something ends after t. An end of zero has yet to come.
func outlasts(end, t time.Time) bool { return end.IsZero() || end.After(t) }

// hindrance is a time in which a fault kept some feeds from the controller.
type hindrance struct {
	from, until time.Time
	feeds       []Feed
}

// Hindered says that a fault is about to keep changes from the controller, until end is called.
func (o *Observer) Hindered(now time.Time, feeds ...Feed) (end func(time.Time)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h := &hindrance{from: now, feeds: feeds}
	o.hindrances = append(o.hindrances, h)
	return func(now time.Time) {
		o.mu.Lock()
		defer o.mu.Unlock()
		h.until = now
	}
}

// ManagerStarting says that a process is about to start, which knows no policy yet.
func (o *Observer) ManagerStarting(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastStart = now
}

// knownUntil is the time up to which the controller must have known of a feed's changes when
// it decided the write being judged: the start of the last ChangeLag in which nothing hindered it.
func (o *Observer) knownUntil(feed Feed) time.Time {
	end := o.decidedSince()
	for {
		start := end.Add(-o.rules.ChangeLag)
		i := slices.IndexFunc(o.hindrances, func(h *hindrance) bool {
			return slices.Contains(h.feeds, feed) && h.from.Before(end) && outlasts(h.until, start)
		})
		if i < 0 {
			return start
		}
		end = o.hindrances[i].from
	}
}

// versionsInUse returns the versions of a node whose labels the controller may have gone by.
func (o *Observer) versionsInUse(name string) []nodeState {
	versions := slices.Clone(o.node(name).statesSince(o.knownUntil(NodeFeed)))
	if !slices.ContainsFunc(versions, nodeState.exists) {
		return versions
	}
	return slices.DeleteFunc(versions, func(node nodeState) bool { return !node.exists() })
}
