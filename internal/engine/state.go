package engine

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
)

// node is all that goes by one node name. A Lease or pods can be there without a Node.
type node struct {
	name      string
	lease     *cluster.Lease
	leaseSeen time.Time
	pods      []*pod

	dirty      bool
	queued     [ClassCount]bool
	wakeAt     time.Time
	timerIndex int

	incarnation
}

// incarnation is what we remember of one Node object, and forget with it.
type incarnation struct {
	obj    *cluster.Node
	seen   time.Time
	zone   *zone
	clocks []eviction.Clock

	pulse health.Pulse
	// presumed says that it was Unknown at first sight, and has not been heard since.
	presumed bool
	// overdue says that its grace period is over; silent, that the API server confirmed it.
	overdue, silent bool
	// expired is when we were first entitled to act on that, and deadline when it happened.
	expired, deadline time.Time

	// heard says that we have had a heartbeat other than our first sight.
	heard bool
	// wentDown is when we saw it stop being Ready; zero while it is.
	wentDown time.Time
	comeback comeback

	degraded degradation
	outlook  outlook
	// hasDeadlines says that some pod was due for deletion at the last look.
	hasDeadlines bool
	// released is when its overdue pods were last let through.
	released time.Time

	// work exists from the first request on.
	work *nodeWork
}

type nodeWork struct {
	// writing serialises writes, each of which needs the version that the last one left.
	writing                     bool
	sent                        time.Time
	mark, spec, degradedWrite   retry
	leaseRead, read, podListing reading
	// stale says that our copy is known to be behind.
	stale bool

	heldBy    records.Cause
	heldSince time.Time
	announced []records.Cause
}

func (n *node) w() *nodeWork {
	if n.work == nil {
		n.work = &nodeWork{}
	}
	return n.work
}

func (n *node) podIndex(uid types.UID) int {
	return slices.IndexFunc(n.pods, func(p *pod) bool { return p.obj.UID == uid })
}

// outlook is what the last plan expects for a node.
type outlook struct {
	next string
	at   time.Time
	held *records.Hold
	// failure is the error of a request that is being retried.
	failure string
}

// expect notes a step, unless an earlier one in the node's fate is noted already.
func (n *node) expect(next string, at time.Time, held *records.Hold) {
	if n.outlook.next == "" {
		n.outlook.next, n.outlook.at = next, at
	}
	n.outlook.held = cmp.Or(n.outlook.held, held)
}

type pod struct {
	obj           *cluster.Pod
	seen, arrived time.Time
	// doomed says that it had a deadline at the last look.
	doomed bool
	// work exists from the first request on.
	work *podWork
}

type podWork struct {
	writing bool
	// sent is when its latest request went out.
	sent          time.Time
	budget        budgetWait
	mark, removal retry
	read          reading
	stale         bool
	announced     bool
	overBudget    bool
	// failedTurn is the latest turn of its node in which its overdue removal failed.
	failedTurn time.Time
	// removed says that our delete succeeded, whatever the watch has shown so far.
	removed bool
}

func (p *pod) w() *podWork {
	if p.work == nil {
		p.work = &podWork{}
	}
	return p.work
}

func (p *pod) leaving() bool { return p.obj.Terminating || p.work != nil && p.work.removed }

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = 10 * time.Second
	// freeConflicts is how many lost races in a row are retried without waiting.
	freeConflicts = 4
)

// retry is the backoff of one kind of request for one object.
type retry struct {
	failures, conflicts int
	failed, notBefore   time.Time
	lastError           string
}

func (r *retry) record(result action.Result, now time.Time) {
	switch {
	case result.Outcome == action.OK:
		*r = retry{}
		return
	case result.Outcome == action.Outdated && r.conflicts < freeConflicts:
		r.conflicts++
		return
	}
	r.failed, r.notBefore = now, now.Add(min(firstBackoff<<min(r.failures, 10), longestBackoff))
	r.failures++
	if result.Err != nil && result.Outcome != action.OverBudget {
		r.lastError, r.notBefore = result.Err.Error(), health.Later(r.notBefore, now.Add(result.RetryAfter))
	}
}

// reading is a read that is repeated whenever its answer has grown too old.
type reading struct {
	retry
	busy bool
	sent time.Time
	// asked and freshUntil belong to the latest answer.
	asked, freshUntil time.Time
}

func (r *reading) record(result action.Result, now time.Time, freshness time.Duration) {
	r.busy = false
	if result.Outcome == action.Missing {
		result.Outcome = action.OK
	}
	if r.retry.record(result, now); result.Outcome == action.OK {
		// A slow API server must not make every answer too old to use.
		r.asked, r.freshUntil = result.At, now.Add(max(freshness, 2*now.Sub(result.At)))
	}
}

// shows reports whether the answer is still fresh and was asked for no earlier than since.
func (r *reading) shows(since, now time.Time) bool {
	return !r.asked.Before(since) && now.Before(r.freshUntil)
}

// backedOff reports whether a request must still wait. What failed while we were
// blind need not, once sight is back.
func (e *Engine) backedOff(r *retry) bool {
	regained, _ := e.sight.Regained()
	return e.now.Before(r.notBefore) && !r.failed.Before(regained)
}

// mayTry is the opposite of backedOff for a node, which it wakes when the wait is over.
func (e *Engine) mayTry(n *node, r *retry) bool {
	n.outlook.failure = cmp.Or(n.outlook.failure, r.lastError)
	if e.backedOff(r) {
		e.wake(n, r.notBefore)
		return false
	}
	return true
}
