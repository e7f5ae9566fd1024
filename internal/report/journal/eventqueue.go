package journal

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/fifo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
)

const (
	// mostEvents bounds each of the two queues of Events.
	mostEvents = 10000
	// eventLifetime is how long an event that cannot be written is tried again.
	eventLifetime = 5 * time.Minute
)

// Events holds Kubernetes events until no other work needs the rate limit. Those of nodes go first, so that a flood
// of pod events cannot crowd out the explanations.
type Events struct {
	// Dropped counts the events that were refused or did not fit.
	Dropped int

	nodes, pods fifo.Queue[*action.Event]
	backoff     retry.Backoff
}

// Len returns how many events are waiting.
func (e *Events) Len() int { return e.nodes.Len() + e.pods.Len() }

// Take queues the event of a transition, if it has one. It is a Stream.
func (e *Events) Take(t Transition) {
	if t.Kind.Event == nil {
		return
	}
	event := t.Kind.Event(t)
	if event == nil {
		return
	}
	event.At = t.At
	e.add(event)
}

func (e *Events) add(event *action.Event) {
	queue := &e.nodes
	if event.Kind == "Pod" {
		queue = &e.pods
	}
	if queue.Len() >= mostEvents {
		queue.Pop()
		e.Dropped++
	}
	queue.Push(event)
}

// Next returns the write of an event, or nil. An event whose object has no slot goes to the back.
func (e *Events) Next(clock retry.Clock, pool *slots.Pool) *action.Request {
	if e.Len() == 0 || e.backoff.Waiting(clock) {
		return nil
	}
	queue := &e.nodes
	if queue.Len() == 0 {
		queue = &e.pods
	}
	event := queue.Pop()
	if !pool.Admits(event.Object.Name, clock.Now()) {
		queue.Push(event)
		return nil
	}
	return &action.Request{Kind: action.WriteEvent, Body: event}
}

// Done takes in the result of a write.
func (e *Events) Done(result action.Result, now time.Time) {
	event := result.Event()
	switch {
	case result.Unanswered() && now.Sub(event.At) < eventLifetime:
		e.backoff.Record(result, now)
		e.add(event)
	case result.Outcome == action.OK, result.Outcome == action.Outdated:
		// Outdated means that an earlier try, or an earlier leader, has created the event.
		e.backoff = retry.Backoff{}
	default:
		e.Dropped++
	}
}
