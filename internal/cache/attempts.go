package cache

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

// Attempts is our own requests about one node or pod: what is on its way, and what came of the rest.
type Attempts struct {
	// Writing serialises writes, each of which needs the version that the last one left.
	Writing bool
	Sent    time.Time
	// Stale says that our copy is known to be behind.
	Stale bool
	// Read is of the object itself, and the other two of a node's Lease and its pods.
	Read, LeaseRead, PodList retry.Reading
	// Handshake is with a node's kubelet, and KubeletAnswers how the latest ended.
	Handshake      retry.Reading
	KubeletAnswers bool

	// Announced says that a pod's eviction has begun, OverBudget that its budget refused
	// the latest try, and Removed that one succeeded, whatever the watch has shown so far.
	Announced, OverBudget, Removed bool
	// ForceDeleted is Removed for a deletion with no grace period.
	ForceDeleted bool
	// FailedTurn is the latest turn of its node in which a pod's overdue removal failed.
	FailedTurn time.Time
	Budget     BudgetWait

	// StatusRefused says that a pod's deletion goes ahead without its DisruptionTarget condition.
	StatusRefused bool
	// statusRefusedSince is the start of a run of refusals to write that condition.
	statusRefusedSince time.Time

	writes map[action.Class]*retry.Backoff
}

// Waited is the time that a disruption budget has had to let a pod go. None of it lies before Began.
type Waited struct {
	Spent time.Duration
	Began time.Time
}

// After leaves out all that may have been waited before a deadline.
func (w Waited) After(deadline time.Time) Waited {
	began := kube.Later(w.Began, deadline)
	return Waited{max(0, w.Spent-began.Sub(w.Began)), began}
}

// BudgetWait is the running count of that time.
type BudgetWait struct {
	// Waited was counted up to Since. Counting says that we could ask from then on.
	Waited   Waited
	Since    reachability.Stamp
	Counting bool
	// Asked says that this process has had an answer to an eviction, and Unanswered that the latest was shed or lost.
	Asked, Unanswered bool
}

// By returns all that has counted so far.
func (b *BudgetWait) By(s *reachability.Monitor) Waited {
	waited := b.Waited
	if b.Counting {
		waited.Spent += s.Since(b.Since)
	}
	return waited
}

// untried stands in for the Attempts of most objects, which never get a request. It is never written.
var untried Attempts

// Attempts is for reading.
func (n *NodeInfo) Attempts() *Attempts { return cmp.Or(n.attempts, &untried) }

// Attempts is for reading.
func (p *PodInfo) Attempts() *Attempts { return cmp.Or(p.attempts, &untried) }

// EditAttempts returns the pod's Attempts for writing.
func (p *PodInfo) EditAttempts() *Attempts { return ensure(&p.attempts) }

func ensure(attempts **Attempts) *Attempts {
	if *attempts == nil {
		*attempts = &Attempts{}
	}
	return *attempts
}

// Backoff returns that of one class of writes.
func (a *Attempts) Backoff(class action.Class) *retry.Backoff {
	return cmp.Or(a.writes[class], &untried.Read.Backoff)
}

// Forgive forgets that removals of a pod failed.
func (a *Attempts) Forgive() {
	a.OverBudget = false
	delete(a.writes, action.PodRemoval)
}

// Postpone lengthens the backoff of a write that has just failed.
func (a *Attempts) Postpone(class action.Class, until time.Time) {
	if backoff := a.writes[class]; backoff != nil {
		backoff.NotBefore = kube.Later(backoff.NotBefore, until)
	}
}

// CancelEviction forgets the eviction of a pod that no longer has a deadline.
func (p *PodInfo) CancelEviction() {
	if a := p.attempts; a != nil {
		a.Announced, a.Budget = false, BudgetWait{}
		a.StatusRefused = false
		a.statusRefusedSince = time.Time{}
		a.Forgive()
	}
}

// Reading returns the state of a kind of request; nil for a write to the API server.
func (a *Attempts) Reading(kind action.Kind) *retry.Reading {
	switch kind {
	case action.ReadNode, action.ReadPod:
		return &a.Read
	case action.ReadLease:
		return &a.LeaseRead
	case action.Handshake:
		return &a.Handshake
	case action.List:
		return &a.PodList
	}
	return nil
}

// Sent notes that a request about a node or one of its pods is on its way.
func (n *NodeInfo) Sent(request *action.Request) {
	a := ensure(&n.attempts)
	if request.Pod != nil {
		a = n.Pod(request.Pod.UID).EditAttempts()
	}
	if r := a.Reading(request.Kind); r != nil {
		r.Send(request.At)
	} else {
		a.Writing, a.Sent = true, request.At
	}
}

// Done takes in the result of such a request, whose answer stays fresh for so long.
func (inv *Cache) Done(result action.Result, now time.Time, freshness time.Duration) {
	var a *Attempts
	var asked, known kube.Object
	switch n := inv.nodes[result.Node.Name]; {
	case n == nil:
	case result.Pod != nil:
		if p := n.Pod(result.Pod.UID); p != nil {
			a, asked, known = p.attempts, result.Pod, p.Pod
		}
	case n.Object != nil && n.Object.UID == result.Node.UID:
		a, asked, known = n.attempts, result.Node, n.Object
	}
	if a == nil {
		return
	}
	r := a.Reading(result.Kind)
	if r == nil {
		a.wrote(result, now, known.Identity().Version == asked.Identity().Version)
		return
	}
	if r == &a.Handshake {
		a.KubeletAnswers = result.KubeletAnswers
	}
	if r.Record(result, now, freshness); r == &a.Read && result.Answered() {
		if a.Stale = false; result.Outcome == action.Missing || result.Update.Objects[0].Identity().UID != asked.Identity().UID {
			inv.Remove(asked)
		}
	}
}

func (a *Attempts) wrote(result action.Result, now time.Time, unchanged bool) {
	traits := result.Kind.Traits()
	a.Writing, a.Stale = false, unchanged && (result.Outcome == action.Outdated || result.Outcome == action.Missing)
	if backoff := *a.Backoff(traits.Class); result.Outcome == action.OK {
		delete(a.writes, traits.Class)
	} else {
		if backoff.Record(result, now); a.writes == nil {
			a.writes = map[action.Class]*retry.Backoff{}
		}
		a.writes[traits.Class] = &backoff
	}
	if result.Kind == action.SetDisruptionTarget || result.Kind == action.FailPod {
		a.followStatusWrite(result, now)
	}
	if traits.Class == action.PodRemoval {
		a.OverBudget, a.Removed = result.Outcome == action.OverBudget, result.Outcome == action.OK && traits.Removes
	}
	a.ForceDeleted = a.ForceDeleted || result.Kind == action.ForceDeletePod && result.Outcome == action.OK
	if result.Kind == action.EvictPod && result.Outcome != action.Outdated {
		a.Budget.Unanswered = result.Outcome == action.Lost || result.Outcome == action.Failed && result.RetryAfter > 0
		a.Budget.Asked = a.Budget.Asked || !a.Budget.Unanswered
	}
}

// statusPatience is how long a pod's deletion waits for the write of its DisruptionTarget condition.
const statusPatience = 10 * time.Second

// followStatusWrite gives up on a pod's DisruptionTarget condition once it has been refused for long enough.
func (a *Attempts) followStatusWrite(result action.Result, now time.Time) {
	// An API server that is away, or asks us to slow down, has refused nothing.
	refused := result.Outcome == action.Refused || result.Outcome == action.Failed && result.RetryAfter == 0
	if !refused {
		a.statusRefusedSince = time.Time{}
		return
	}
	if a.statusRefusedSince.IsZero() {
		a.statusRefusedSince = result.At
	}
	class := result.Kind.Traits().Class
	lastTry := a.statusRefusedSince.Add(statusPatience)
	if !now.Before(lastTry) {
		a.StatusRefused = true
		delete(a.writes, class)
		return
	}
	if backoff := a.writes[class]; backoff.NotBefore.After(lastTry) {
		backoff.NotBefore = lastTry
	}
}
