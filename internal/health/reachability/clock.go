package reachability

import (
	"math/bits"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// blindness is a set of reasons for which silence proves nothing.
type blindness uint8

const (
	noAnswers blindness = 1 << iota
	noWrites
	notRunning
	noLeases
)

// String gives the first reason in the set.
func (b blindness) String() string {
	return [...]string{
		"the API server does not answer", "the API server takes no writes", "this process did not run",
		"the nodes' Leases cannot be watched, listed or read",
	}[bits.TrailingZeros8(uint8(b))]
}

// Stamp is a moment, with how much blind time had passed by then.
type Stamp struct {
	At   time.Time
	lost time.Duration
}

// clock tells the time, and measures spans without the blind part.
type clock struct {
	now   time.Time
	blind blindness
	// since and regained are the start and the end of the latest blindness.
	since, regained time.Time
	lost            time.Duration
}

// SetTime moves the clock, but never back: inputs are dated by several goroutines.
func (c *clock) SetTime(now time.Time) { c.now = kube.Later(c.now, now) }

// Now returns the time last set.
func (c *clock) Now() time.Time { return c.now }

// Blind reports whether silence proves nothing at present.
func (c *clock) Blind() bool { return c.blind != 0 }

// Regained returns when the latest blindness ended.
func (c *clock) Regained() time.Time { return c.regained }

// Lost returns all blind time so far.
func (c *clock) Lost() time.Duration {
	if c.blind == 0 {
		return c.lost
	}
	return c.lost + max(c.now.Sub(c.since), 0)
}

// Stamp returns a mark from which Since can count.
func (c *clock) Stamp() Stamp { return Stamp{At: c.now, lost: c.Lost()} }

// Since returns the time since a stamp in which we were not blind.
func (c *clock) Since(stamp Stamp) time.Duration {
	return c.now.Sub(stamp.At) - (c.Lost() - stamp.lost)
}
