package zones

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/nodelifecycle/scheduler"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// QueueKind is one of the things for which a zone's nodes wait.
type QueueKind uint8

const (
	// TaintQueue has the nodes that wait for a lifecycle NoExecute taint.
	TaintQueue QueueKind = iota
	// BacklogQueue has the nodes whose evictions came due while we could not act.
	BacklogQueue
	// DrainQueue has the nodes that wait to be drained. Its head is being drained.
	DrainQueue
	// QueueKindCount is the number of kinds.
	QueueKindCount
)

// Queue lets nodes through one at a time, in the order in which they came. The node at the
// head stays there until its write has taken effect, and the next is spaced from that moment.
//
// The order is kept by kube-controller-manager's own queue, which picks each head. Its token bucket is left out: that
// runs on the real clock, counts attempts and not effects, and cannot apply a rate that depends on the node.
type Queue struct {
	// waiting has the nodes behind the head.
	waiting *scheduler.RateLimitedTimedQueue
	head    string
	// lastWrite is when the previous node's write took effect.
	lastWrite time.Time
	// arrivals numbers all nodes in the Queue, because waiting cannot be listed.
	arrivals    map[string]int
	nextArrival int
}

func newQueue() *Queue {
	q := &Queue{arrivals: map[string]int{}}
	q.waiting = scheduler.NewRateLimitedTimedQueue(oneAtATime{flowcontrol.NewFakeNeverRateLimiter(), q})
	return q
}

// oneAtATime is a rate limiter that lets a node through whenever its Queue has no head.
type oneAtATime struct {
	flowcontrol.RateLimiter
	queue *Queue
}

// TryAccept implements flowcontrol.RateLimiter.
func (o oneAtATime) TryAccept() bool { return o.queue.head == "" }

func (q *Queue) has(node string) bool {
	_, ok := q.arrivals[node]
	return ok
}

// add puts a node at the back, unless it is in the Queue already.
func (q *Queue) add(node string) {
	if q.has(node) {
		return
	}
	q.waiting.Add(node, nil)
	q.arrivals[node] = q.nextArrival
	q.nextArrival++
	q.fillHead()
}

func (q *Queue) remove(node string) {
	if !q.has(node) {
		return
	}
	q.waiting.Remove(node)
	delete(q.arrivals, node)
	if q.head == node {
		q.head = ""
	}
	q.fillHead()
}

func (q *Queue) fillHead() {
	q.waiting.Try(klog.Background(), func(next scheduler.TimedValue) (bool, time.Duration) {
		q.head = next.Value
		return true, 0
	})
}

// inOrder returns all nodes, the head first.
func (q *Queue) inOrder() []string {
	return slices.SortedFunc(maps.Keys(q.arrivals), func(a, b string) int {
		return cmp.Compare(q.arrivals[a], q.arrivals[b])
	})
}

// recordWrite notes that a node's write took effect, or may have, at the given time.
func (q *Queue) recordWrite(at time.Time) { q.lastWrite = kube.Later(q.lastWrite, at) }

// Head returns the first node, or "" if the Queue is empty.
func (q *Queue) Head() string { return q.head }

// IsNext reports whether a node is the head, or would be if it joined.
func (q *Queue) IsNext(node string) bool { return q.head == "" || q.head == node }

// LastWrite returns when the previous node's write took effect.
func (q *Queue) LastWrite() time.Time { return q.lastWrite }

// NextWriteAt returns when the head may go at the given rate.
func (q *Queue) NextWriteAt(rate float64) time.Time { return q.lastWrite.Add(Spacing(rate)) }
