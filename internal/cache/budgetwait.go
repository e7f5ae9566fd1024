package cache

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Waited is the time that a disruption budget has had to let a pod go.
type Waited struct {
	// Began is when the wait began.
	Began time.Time
	// Spent is the part of the time since then in which we could ask.
	Spent time.Duration
}

// BudgetWait is a stopwatch for that time. It lives in this process alone, so a new leader starts afresh: a wait
// can be longer than was asked for, and never shorter.
type BudgetWait struct {
	// waited was counted before the stopwatch was last started.
	waited Waited
	// running says that the stopwatch has been running since started.
	running bool
	started reachability.Stamp
	// everAnswered says that some eviction got an answer, and lastUnanswered that the latest was shed or lost.
	everAnswered, lastUnanswered bool
}

// WaitedSince returns how long the budget has had since a pod's deadline. A wait that began before the deadline was
// for an earlier one, and does not count.
func (b *BudgetWait) WaitedSince(deadline time.Time, monitor *reachability.Monitor) Waited {
	if b.waited.Began.IsZero() || b.waited.Began.Before(deadline) {
		return Waited{Began: monitor.Now()}
	}
	waited := b.waited
	if b.running {
		waited.Spent += monitor.Since(b.started)
	}
	return waited
}

// Answered reports whether the latest eviction got an answer.
func (b *BudgetWait) Answered() bool { return b.everAnswered && !b.lastUnanswered }

// StopBudgetWait stops the pod's stopwatch, and keeps what it has counted.
func (p *PodInfo) StopBudgetWait(monitor *reachability.Monitor) {
	if p.attempts == nil || !p.attempts.Budget.running {
		return
	}
	b := &p.attempts.Budget
	b.waited.Spent += monitor.Since(b.started)
	b.running = false
}

// ContinueBudgetWait sets the stopwatch of a pod that may be evicted now. It runs unless evictions, or the live
// reads before them, are failing: the budget is not being asked then.
func (p *PodInfo) ContinueBudgetWait(waited Waited, node *NodeInfo, monitor *reachability.Monitor) {
	a := p.EditAttempts()
	readsFail := a.Read.Failures > 0 || node.Attempts().Read.Failures > 0
	a.Budget.waited = waited
	a.Budget.started = monitor.Stamp()
	a.Budget.running = !a.Budget.lastUnanswered && !readsFail
}

func (b *BudgetWait) evictionDone(result action.Result) {
	if result.Outcome == action.Outdated {
		return
	}
	shed := result.Outcome == action.Failed && result.RetryAfter > 0
	b.lastUnanswered = shed || result.Outcome == action.Lost
	if !b.lastUnanswered {
		b.everAnswered = true
	}
}
