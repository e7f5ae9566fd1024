package nodelifecycle

import (
	"sync"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// input is one piece of news for the engine, with the time at which it arrived.
type input struct {
	at       time.Time
	update   *kube.Update
	policies *kube.Policies
	// call is run on the loop's goroutine.
	call      func()
	result    *action.Result
	writeSeen bool
	lastWords chan<- *action.Request
	lead      bool
}

// inbox passes inputs to the loop without ever blocking their sender.
type inbox struct {
	mu     sync.Mutex
	inputs []input
	bell   chan struct{}
}

// put leaves an input for the loop's next turn. The loop empties the inbox before
// every decision, so a heartbeat need not wake it, and waking would cost more
// than the heartbeat does.
func (b *inbox) put(in input) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inputs = append(b.inputs, in)
}

func (b *inbox) putUrgent(in input) {
	b.put(in)
	select {
	case b.bell <- struct{}{}:
	default:
	}
}

func (b *inbox) take() []input {
	b.mu.Lock()
	defer b.mu.Unlock()
	inputs := b.inputs
	b.inputs = nil
	return inputs
}
