package fencing

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
)

// jobQueue is the jobs of one kind that wait, and a bound on those in flight.
type jobQueue struct {
	slots   *slots.Pool
	waiting []queuedJob
}

// queuedJob makes its job only when that can start, and makes nil if it is no longer wanted by then.
type queuedJob func() *engine.Job

func newJobQueue(size int) *jobQueue { return &jobQueue{slots: slots.NewPool(size)} }

func (q *jobQueue) push(job queuedJob) { q.waiting = append(q.waiting, job) }

// next returns a job that has a slot, or nil.
func (q *jobQueue) next(clock *reachability.Monitor) *engine.Job {
	// Each node has at most one job in a queue, so no owner needs a share of the slots kept for it.
	const newOwner = ""
	for len(q.waiting) > 0 && q.slots.Admits(newOwner, clock.Now()) {
		job := q.waiting[0]()
		q.waiting = q.waiting[1:]
		if job == nil {
			continue
		}
		ticket := q.slots.Take(job.Node, clock.Now())
		done := job.Done
		job.Done = func(err error) {
			q.slots.Release(ticket, err == nil, clock.Now())
			done(err)
		}
		return job
	}
	return nil
}

// queues keeps devices that hang from taking the slots of those that answer.
type queues struct {
	// urgent asks about nodes in trouble, routine about the rest, and failing asks devices whose last try failed.
	urgent, routine, failing *jobQueue
	kubelets                 *jobQueue
	// immediate has the jobs that their makers bound in number: switching, and requests to the API server.
	immediate []*engine.Job
}

func newQueues() queues {
	return queues{
		// A whole rack is asked at once. Each further 64 nodes wait for at most a second.
		urgent:   newJobQueue(64),
		routine:  newJobQueue(8),
		failing:  newJobQueue(4),
		kubelets: newJobQueue(128),
	}
}

// start has a job started in this turn of the loop.
func (c *Controller) start(job *engine.Job) { c.queues.immediate = append(c.queues.immediate, job) }

// NextJob implements engine.Fencer.
func (c *Controller) NextJob() *engine.Job {
	q := &c.queues
	if len(q.immediate) > 0 {
		job := q.immediate[0]
		q.immediate = q.immediate[1:]
		return job
	}
	for _, queue := range [...]*jobQueue{q.urgent, q.kubelets, q.routine, q.failing} {
		if job := queue.next(c.Monitor); job != nil {
			return job
		}
	}
	return nil
}

// probe is a question that is asked again and again: to a node's devices, or to its kubelet.
type probe struct {
	// queue is where the question waits to be sent; nil if it does not.
	queue    *jobQueue
	inFlight bool
	sent     time.Time
	// asked is when the question behind the latest answer was sent, and answered when that answer came.
	asked, answered time.Time
}

// freshFor is how old an answer may be when we switch a machine off.
const freshFor = 5 * time.Second

// fresh reports whether the latest answer stands for the present. A slow device's answer stands longer.
func (p *probe) fresh(now time.Time) bool {
	return now.Sub(p.answered) < max(freshFor, p.answered.Sub(p.asked))
}

// enqueue has the question sent from a queue, in the place of any other in which it waits.
func (p *probe) enqueue(queue *jobQueue, clock *reachability.Monitor, makeJob func() *engine.Job) {
	if p.inFlight || p.queue == queue {
		return
	}
	p.queue = queue
	queue.push(func() *engine.Job {
		if p.queue != queue {
			return nil
		}
		p.queue = nil
		p.inFlight = true
		p.sent = clock.Now()
		return makeJob()
	})
}

// done notes that the answer has come.
func (p *probe) done(now time.Time) {
	p.inFlight = false
	p.asked = p.sent
	p.answered = now
}

// backoff spaces out the tries of a job that fails.
type backoff struct {
	failures  int
	notBefore time.Time
	// err is how the latest try ended.
	err error
}

func (b *backoff) record(err error, now time.Time) {
	const first, longest = 250 * time.Millisecond, 10 * time.Second
	if err == nil {
		*b = backoff{}
		return
	}
	b.err = err
	b.notBefore = now.Add(min(first<<min(b.failures, 6), longest))
	b.failures++
}

func (b *backoff) waiting(now time.Time) bool { return now.Before(b.notBefore) }
