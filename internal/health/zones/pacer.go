package zones

import (
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/nodelifecycle/scheduler"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// QueueKind is one of the things for which a zone's nodes take turns.
type QueueKind uint8

const (
	// TaintQueue paces the lifecycle NoExecute taints.
	TaintQueue QueueKind = iota
	// BacklogQueue paces the nodes whose evictions came due while we could not act.
	BacklogQueue
	// DrainQueue has the degraded node that is being drained.
	DrainQueue
	// QueueKindCount is the number of Lines.
	QueueKindCount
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

func newPacer() *Queue {
	p := &Queue{tickets: map[string]int{}}
	p.waiting = scheduler.NewRateLimitedTimedQueue(turnstile{flowcontrol.NewFakeNeverRateLimiter(), p})
	return p
}

// turnstile opens whenever the head's place is free.
type turnstile struct {
	flowcontrol.RateLimiter
	pacer *Queue
}

func (t turnstile) TryAccept() bool { return t.pacer.head == "" }

// set puts a node at the back unless it is there already, or takes it out.
func (p *Queue) set(node string, waiting bool) {
	switch _, was := p.tickets[node]; {
	case was == waiting:
		return
	case waiting:
		p.waiting.Add(node, nil)
		p.tickets[node], p.issued = p.issued, p.issued+1
	default:
		p.waiting.Remove(node)
		if delete(p.tickets, node); p.head == node {
			p.head = ""
		}
	}
	p.waiting.Try(klog.Background(), func(next scheduler.TimedValue) (bool, time.Duration) {
		p.head = next.Value
		return true, 0
	})
}

// Head returns the node whose turn it is; "" if none waits.
func (p *Queue) Head() string { return p.head }

// IsNext reports whether it is a node's turn, or would be if it joined.
func (p *Queue) IsNext(node string) bool { return p.head == "" || p.head == node }

// Landed returns when the last node went through.
func (p *Queue) Landed() time.Time { return p.landed }

// OpensAt returns when the head may go at the given rate.
func (p *Queue) OpensAt(rate float64) time.Time { return p.landed.Add(Spacing(rate)) }

func (p *Queue) land(at time.Time) { p.landed = kube.Later(p.landed, at) }
