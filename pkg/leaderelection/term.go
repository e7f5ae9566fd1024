package leaderelection

import (
	"sync"
	"time"
)

// termState only moves forward: a process that has lost the Lease never leads again.
type termState uint8

const (
	// notBegun is the state of a standby.
	notBegun termState = iota
	// running follows the first write of the Lease. Each renewal in time extends it.
	running
	// over follows a missed renew deadline, the sight of another holder, or shutdown.
	over
)

// term is the one stretch of time in which a process may write.
type term struct {
	// begun and ended are closed on entering running and over.
	begun chan struct{}
	ended chan struct{}

	mu       sync.Mutex
	state    termState
	deadline time.Time
	expiry   *time.Timer
}

func newTerm() *term {
	return &term{begun: make(chan struct{}), ended: make(chan struct{})}
}

// extend begins the term, or moves its deadline. A write of the Lease that is answered too late does neither.
func (t *term) extend(deadline time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if !now.Before(deadline) {
		return
	}
	if t.state == notBegun {
		t.state = running
		t.deadline = deadline
		t.expiry = time.AfterFunc(time.Until(deadline), t.end)
		close(t.begun)
		return
	}
	if t.state == running && now.Before(t.deadline) {
		t.deadline = deadline
		t.expiry.Reset(time.Until(deadline))
	}
}

// end does nothing to a term that is not running.
func (t *term) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state != running {
		return
	}
	t.state = over
	t.expiry.Stop()
	close(t.ended)
}

// holds reads the clock itself, because the timer may not have fired yet in a process that was paused.
func (t *term) holds() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	// The monotonic clock stands still while a machine is suspended, so ask the wall clock too.
	wallClock := now.Round(0)
	return t.state == running && now.Before(t.deadline) && wallClock.Before(t.deadline)
}
