package loop

import (
	"sync"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// mostSpare bounds the room that the inbox keeps for reuse, so that one flood does not hold memory for good.
const mostSpare = 1 << 13

// input is one piece of news for the engine.
type input struct {
	arrived time.Time
	// apply hands the news to the engine. It is nil for an update, which spares each heartbeat a closure.
	apply  func(arrived time.Time)
	update kube.Update
}

// inbox keeps inputs in their order until the next turn. It never keeps a sender waiting for the engine.
type inbox struct {
	mu     sync.Mutex
	inputs []input
	// taken are the inputs of the last turn. The two slices take turns, so that a heartbeat allocates nothing here.
	taken []input
}

func (b *inbox) put(in input) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inputs = append(b.inputs, in)
}

// takeAll empties the inbox. What it returns is good until the next call.
func (b *inbox) takeAll() []input {
	b.mu.Lock()
	defer b.mu.Unlock()
	spare := b.taken
	if cap(spare) > mostSpare {
		spare = nil
	}
	clear(spare)
	b.taken = b.inputs
	b.inputs = spare[:0]
	return b.taken
}

// Observe takes in news from a watch. A heartbeat does not wake the loop: the inbox is emptied before every
// decision, and waking would cost more than the heartbeat does.
func (l *Loop) Observe(update kube.Update) {
	l.inbox.put(input{arrived: l.now(), update: update})
	isHeartbeat := update.Resource == kube.Leases && update.Source == kube.Watched
	if !isHeartbeat {
		l.config.Driver.Wake()
	}
}

// WriteSeen takes in proof that the API server takes writes. Like a heartbeat, it waits for the next turn.
func (l *Loop) WriteSeen() {
	l.inbox.put(input{arrived: l.now(), apply: func(at time.Time) { l.engine.WriteSeen(at) }})
}

// Policies takes in a list of the policies.
func (l *Loop) Policies(policies kube.Policies) {
	l.putAndWake(func(at time.Time) { l.engine.Policies(at, policies) })
}

// BuiltInPods takes in what the flags in kube-controller-manager's pods say.
func (l *Loop) BuiltInPods(pods records.BuiltIn) {
	l.putAndWake(func(at time.Time) { l.engine.BuiltInPods(at, pods) })
}

// Lead makes the engine hand out writes from now on.
func (l *Loop) Lead() {
	l.putAndWake(func(at time.Time) { l.engine.Lead(at) })
}

// Call runs a function on the loop's goroutine, in the next turn.
func (l *Loop) Call(call func()) {
	l.putAndWake(func(time.Time) { call() })
}

func (l *Loop) requestDone(result action.Result) {
	l.putAndWake(func(at time.Time) {
		if result.Update != nil {
			l.observe(at, *result.Update)
		}
		l.engine.Done(at, result)
	})
}

func (l *Loop) putAndWake(apply func(arrived time.Time)) {
	l.inbox.put(input{arrived: l.now(), apply: apply})
	l.config.Driver.Wake()
}

// TakeIn hands the engine all news that has arrived, each with its time of arrival. It is the first step of a turn.
func (l *Loop) TakeIn() {
	for _, in := range l.inbox.takeAll() {
		if in.apply != nil {
			in.apply(in.arrived)
		} else {
			l.observeAndTime(in.arrived, in.update)
		}
	}
}

func (l *Loop) observeAndTime(at time.Time, update kube.Update) {
	isNodeEvent := update.Resource != kube.Pods && update.Source == kube.Watched
	if !isNodeEvent || l.config.OnWatchEvent == nil {
		l.observe(at, update)
		return
	}
	began := l.now()
	l.observe(at, update)
	l.config.OnWatchEvent(l.now().Sub(began))
}

// observe shows the engine an update. In a dry run it shows the update as our own writes would have left it.
func (l *Loop) observe(at time.Time, update kube.Update) {
	if l.config.Shadow == nil {
		l.engine.Observe(at, update)
		return
	}
	for _, pretended := range l.config.Shadow.Overlay(update, at) {
		l.engine.Observe(at, pretended)
	}
}
