package leaderelection

import (
	"sync"
	"time"
)

// term is the one stretch of time in which a process may write. Once over, it
// never starts again.
type term struct {
	begun, over chan struct{}

	mu     sync.Mutex
	until  time.Time
	ended  bool
	expiry *time.Timer
}

func newTerm() *term {
	return &term{begun: make(chan struct{}), over: make(chan struct{})}
}

func (t *term) extend(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.ended || !time.Now().Before(until):
	case t.expiry == nil:
		t.until, t.expiry = until, time.AfterFunc(time.Until(until), t.end)
		close(t.begun)
	case time.Now().Before(t.until):
		t.until = until
		t.expiry.Reset(time.Until(until))
	}
}

// end does nothing to a term that has not begun.
func (t *term) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expiry == nil || t.ended {
		return
	}
	t.ended = true
	t.expiry.Stop()
	close(t.over)
}

func (t *term) holds() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	// The monotonic clock stands still while a machine is suspended, so ask the wall clock too.
	return !t.ended && now.Before(t.until) && now.Round(0).Before(t.until)
}
