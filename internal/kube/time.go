package kube

import (
	"context"
	"time"
)

// NotBefore turns the API timestamp of a past event into a time on now's monotonic clock. Such timestamps are cut
// to whole seconds and come from another machine. The result is the end of that second, or now if that is
// earlier, so a wait that counts from the result is never too short.
func NotBefore(stamp, now time.Time) time.Time {
	if stamp.IsZero() {
		return now
	}
	// The limit keeps sums with an absurd timestamp from overflowing.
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

// Alarm collects the earliest of some future times.
type Alarm struct {
	// At is zero if no time has been set.
	At time.Time
}

// Set brings the alarm forward to a time, unless that time has passed.
func (a *Alarm) Set(now, at time.Time) {
	if !at.After(now) {
		return
	}
	if a.At.IsZero() || at.Before(a.At) {
		a.At = at
	}
}

// FormatTime spells a time as the API does.
func FormatTime(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// sleep waits for a duration, or until ctx ends.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
