package zones

import (
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/nodelifecycle/scheduler"
)

// Queue lets nodes through one at a time, in the order in which they came.
//
// The node at the head keeps its place until its write has landed, and the next
// is spaced from that moment. A token bucket would instead count attempts, and
// could not apply a rate that depends on the node being judged.
type Queue struct {
	waiting *scheduler.RateLimitedTimedQueue
	head    string
	landed  time.Time
	// tickets number the nodes in the order of their arrival.
	tickets map[string]int
	issued  int
}

// NewQueue returns an empty Queue.
func NewQueue() *Queue {
	q := &Queue{tickets: map[string]int{}}
	q.waiting = scheduler.NewRateLimitedTimedQueue(turnstile{flowcontrol.NewFakeNeverRateLimiter(), q})
	return q
}

// turnstile opens whenever the head's place is free.
type turnstile struct {
	flowcontrol.RateLimiter
	queue *Queue
}

func (t turnstile) TryAccept() bool { return t.queue.head == "" }

// Add puts a node at the back, unless it is in the queue already.
func (q *Queue) Add(node string) {
	if q.waiting.Add(node, nil) {
		q.tickets[node], q.issued = q.issued, q.issued+1
	}
}

// Order returns the waiting nodes, the head first.
func (q *Queue) Order() []string {
	return slices.SortedFunc(maps.Keys(q.tickets), func(a, b string) int { return q.tickets[a] - q.tickets[b] })
}

// Remove takes a node out.
func (q *Queue) Remove(node string) {
	q.waiting.Remove(node)
	delete(q.tickets, node)
	if q.head == node {
		q.head = ""
	}
}

// Head returns the node whose turn is next; "" if the queue is empty.
func (q *Queue) Head() string {
	q.waiting.Try(klog.Background(), func(next scheduler.TimedValue) (bool, time.Duration) {
		q.head = next.Value
		return true, 0
	})
	return q.head
}

// Landed records that a node went through at the given time.
func (q *Queue) Landed(at time.Time) {
	if at.After(q.landed) {
		q.landed = at
	}
}

// OpensAt returns when the head may go at the given rate.
func (q *Queue) OpensAt(rate float64) time.Time { return q.landed.Add(Spacing(rate)) }
