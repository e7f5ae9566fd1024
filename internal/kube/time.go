package kube

import "time"

// NotBefore returns the earliest moment that is surely not before an event, given
// its API timestamp, which is cut to whole seconds, and that it has happened by
// now. The result is on now's monotonic clock.
func NotBefore(stamp, now time.Time) time.Time {
	if stamp.IsZero() {
		return now
	}
	const century = 100 * 365 * 24 * time.Hour
	ago := now.Sub(stamp.Add(time.Second))
	return now.Add(-min(max(ago, 0), century))
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Alarm is the earliest of some future times; zero if there is none.
type Alarm struct{ At time.Time }

// Set brings the alarm forward to a time, unless that has passed.
func (a *Alarm) Set(now, at time.Time) {
	if at.After(now) && (a.At.IsZero() || at.Before(a.At)) {
		a.At = at
	}
}

// Stamp spells a time as the API does.
func Stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
