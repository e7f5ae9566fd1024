package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Stamp is a moment, together with how much blind time had passed by then.
type Stamp struct {
	At        time.Time
	blindTime time.Duration
}

// clock tells the time, and measures durations without the time in which we were blind.
type clock struct {
	now time.Time
	// causes is empty unless we are blind.
	causes causeSet
	// blindSince and blindUntil are the latest start and the latest end of a blind period.
	blindSince time.Time
	blindUntil time.Time
	// pastBlindTime is the sum of the blind periods that have ended.
	pastBlindTime time.Duration
}

// SetTime moves the clock, but never back: inputs are dated by several goroutines.
func (c *clock) SetTime(now time.Time) { c.now = kube.Later(c.now, now) }

// Now returns the time that was last set.
func (c *clock) Now() time.Time { return c.now }

// Blind reports whether a heartbeat could be missing through no fault of its node.
func (c *clock) Blind() bool { return c.causes != 0 }

// BlindnessEnded returns when the latest blind period ended.
func (c *clock) BlindnessEnded() time.Time { return c.blindUntil }

// BlindTime returns all blind time so far.
func (c *clock) BlindTime() time.Duration {
	if !c.Blind() {
		return c.pastBlindTime
	}
	return c.pastBlindTime + max(c.now.Sub(c.blindSince), 0)
}

// Stamp returns the present moment, from which Since can count.
func (c *clock) Stamp() Stamp { return Stamp{At: c.now, blindTime: c.BlindTime()} }

// Since returns the time since a stamp, less the time in which we were blind.
func (c *clock) Since(stamp Stamp) time.Duration {
	blindTime := c.BlindTime() - stamp.blindTime
	return c.now.Sub(stamp.At) - blindTime
}
