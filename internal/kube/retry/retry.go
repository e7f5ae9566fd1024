// Package retry says when a request may be sent again, and how long an answer stays fresh.
package retry

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = 10 * time.Second
	// mostDoublings keeps the delay from overflowing.
	mostDoublings = 10
	// freeConflicts is how many lost races in a row are retried without waiting.
	freeConflicts = 4
)

// Clock tells the time, and when the latest blindness ended.
type Clock interface {
	Now() time.Time
	BlindnessEnded() time.Time
}

// Backoff is the run of failures of one kind of request for one object.
type Backoff struct {
	Failures  int
	NotBefore time.Time
	// LastError is the latest failure that an operator should hear of.
	LastError string

	conflicts int
	failed    time.Time
}

// Record takes in a result.
func (b *Backoff) Record(result action.Result, now time.Time) {
	if result.Outcome == action.OK {
		*b = Backoff{}
		return
	}
	if result.Outcome == action.Outdated && !b.Outrun() {
		b.conflicts++
		return
	}
	doublings := min(b.Failures, mostDoublings)
	delay := min(firstBackoff<<doublings, longestBackoff)
	if result.Err != nil && result.Outcome != action.OverBudget {
		b.LastError = result.Err.Error()
		delay = max(delay, result.RetryAfter)
	}
	b.Failures++
	b.failed = now
	b.NotBefore = now.Add(delay)
}

// Waiting reports whether the next try must wait. What failed during a blindness need not, once that has ended.
func (b *Backoff) Waiting(clock Clock) bool {
	failedWhileBlind := b.failed.Before(clock.BlindnessEnded())
	return clock.Now().Before(b.NotBefore) && !failedWhileBlind
}

// Outrun reports whether the object keeps changing faster than we can write it.
func (b *Backoff) Outrun() bool { return b.conflicts >= freeConflicts }

// Reading is a read that is repeated whenever its answer has grown too old.
type Reading struct {
	Backoff
	// Busy says that the read is in flight. Sent is when it was last sent.
	Busy bool
	Sent time.Time
	// Asked is when the request behind the latest answer was sent.
	Asked time.Time

	freshUntil time.Time
}

// Idle reports whether the read may be sent now.
func (r *Reading) Idle(clock Clock) bool { return !r.Busy && !r.Waiting(clock) }

// Send notes that the read is in flight.
func (r *Reading) Send(now time.Time) {
	r.Busy = true
	r.Sent = now
}

// Record takes in a result, whose answer stays fresh for so long.
func (r *Reading) Record(result action.Result, now time.Time, freshness time.Duration) {
	r.Busy = false
	if result.Answered() {
		// A slow API server must not make every answer too old to use.
		took := now.Sub(result.At)
		r.freshUntil = now.Add(max(freshness, 2*took))
		r.Asked = result.At
		r.Backoff = Backoff{}
		return
	}
	r.Backoff.Record(result, now)
}

// Shows reports whether the answer is still fresh and was asked for no earlier than since.
func (r *Reading) Shows(since, now time.Time) bool {
	return !r.Asked.Before(since) && now.Before(r.freshUntil)
}
