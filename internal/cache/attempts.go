package cache

import (
	"cmp"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

// statusPatience is how long a pod's deletion waits for the write of its DisruptionTarget condition.
const statusPatience = 10 * time.Second

// Attempts is our own requests about one node or pod: what is in flight, and what came of the rest.
type Attempts struct {
	// Writing says that a write is in flight. The next must wait, since it needs the version that this one leaves.
	Writing bool
	// Sent is when the latest write was sent.
	Sent time.Time
	// Stale says that our copy is known to be behind.
	Stale bool
	// Read is the live read of the object itself.
	Read retry.Reading
	// backoffs has an entry for each class of writes whose latest try failed.
	backoffs map[action.Class]*retry.Backoff

	// These are only for nodes.

	// LeaseRead is the live read of the node's Lease, and PodList the list of its pods.
	LeaseRead, PodList retry.Reading
	// Handshake is the check of the node's kubelet, and KubeletAnswers says how the latest ended.
	Handshake      retry.Reading
	KubeletAnswers bool

	// These are only for pods.

	// EvictionReported says that the start of the pod's eviction has been reported.
	EvictionReported bool
	// OverBudget says that a disruption budget refused the latest eviction.
	OverBudget bool
	// Budget is the wait for that budget.
	Budget BudgetWait
	// MayBeRemoved says that a deletion or an eviction is in flight, succeeded, or got no clear answer.
	MayBeRemoved bool
	// Removed says that a deletion or an eviction succeeded, whatever the watch has shown so far.
	Removed bool
	// ForceDeleted is Removed for a deletion with no grace period.
	ForceDeleted bool
	// FailedTurn is the latest turn of the pod's node in which its overdue removal failed.
	FailedTurn time.Time
	// StatusRefused says that the pod's deletion goes ahead without its DisruptionTarget condition.
	StatusRefused bool
	// statusRefusedSince is the start of a run of refusals to write that condition.
	statusRefusedSince time.Time
}

// Most objects never get a request, and share these zero values. Neither is ever written.
var (
	noAttempts Attempts
	noBackoff  retry.Backoff
)

// Attempts returns our requests about the node. The caller must not change them.
func (n *NodeInfo) Attempts() *Attempts { return cmp.Or(n.attempts, &noAttempts) }

// Attempts returns our requests about the pod. The caller must not change them.
func (p *PodInfo) Attempts() *Attempts { return cmp.Or(p.attempts, &noAttempts) }

// EditAttempts returns the pod's Attempts for writing.
func (p *PodInfo) EditAttempts() *Attempts {
	if p.attempts == nil {
		p.attempts = &Attempts{}
	}
	return p.attempts
}

// Backoff returns the backoff of one class of writes. The caller must not change it.
func (a *Attempts) Backoff(class action.Class) *retry.Backoff {
	return cmp.Or(a.backoffs[class], &noBackoff)
}

// Reading returns the state of one kind of read. It is nil for a write.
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

// ResetRemoval forgets that removals of a pod failed, so that the next can go at once.
func (a *Attempts) ResetRemoval() {
	a.OverBudget = false
	delete(a.backoffs, action.PodRemoval)
}

// Postpone lengthens the backoff of a write that has just failed.
func (a *Attempts) Postpone(class action.Class, until time.Time) {
	if backoff := a.backoffs[class]; backoff != nil {
		backoff.NotBefore = kube.Later(backoff.NotBefore, until)
	}
}

// CancelEviction forgets the eviction of a pod that no longer has a deadline.
func (p *PodInfo) CancelEviction() {
	a := p.attempts
	if a == nil {
		return
	}
	a.EvictionReported = false
	a.Budget = BudgetWait{}
	a.StatusRefused = false
	a.statusRefusedSince = time.Time{}
	a.ResetRemoval()
}

// Sent notes that a request about a node or one of its pods is in flight.
func (n *NodeInfo) Sent(request *action.Request) {
	if n.attempts == nil {
		n.attempts = &Attempts{}
	}
	a := n.attempts
	if request.Pod != nil {
		a = n.Pod(request.Pod.UID).EditAttempts()
	}
	if reading := a.Reading(request.Kind); reading != nil {
		reading.Send(request.At)
		return
	}
	a.Writing = true
	a.MayBeRemoved = a.MayBeRemoved || request.Kind.Traits().Removes
	a.Sent = request.At
}

// Done takes in the result of such a request. freshness is how long the answer to a read stands for the present.
func (c *Cache) Done(result action.Result, now time.Time, freshness time.Duration) {
	a, cached := c.target(result)
	if a == nil {
		return
	}
	var asked kube.Object = result.Node
	if result.Pod != nil {
		asked = result.Pod
	}

	reading := a.Reading(result.Kind)
	if reading == nil {
		sameVersion := cached.Identity().Version == asked.Identity().Version
		a.writeDone(result, now, sameVersion)
		return
	}
	reading.Record(result, now, freshness)
	if result.Kind == action.Handshake {
		a.KubeletAnswers = result.HandshakeReply().KubeletAnswers
	}
	if reading != &a.Read || !result.Answered() {
		return
	}
	a.Stale = false
	gone := result.Outcome == action.Missing || result.Update.Objects[0].Identity().UID != asked.Identity().UID
	if gone {
		c.Remove(asked)
	}
}

// target returns the Attempts and our copy of the object that a request was about. Both are nil if it is gone.
func (c *Cache) target(result action.Result) (*Attempts, kube.Object) {
	n := c.nodes[result.Node.Name]
	if n == nil {
		return nil, nil
	}
	if result.Pod != nil {
		pod := n.Pod(result.Pod.UID)
		if pod == nil {
			return nil, nil
		}
		return pod.attempts, pod.Pod
	}
	if n.Object == nil || n.Object.UID != result.Node.UID {
		return nil, nil
	}
	return n.attempts, n.Object
}

// writeDone takes in the result of a write. sameVersion says that our copy is still the one that the write was for.
func (a *Attempts) writeDone(result action.Result, now time.Time, sameVersion bool) {
	traits := result.Kind.Traits()
	succeeded := result.Outcome == action.OK
	objectChanged := result.Outcome == action.Outdated || result.Outcome == action.Missing

	a.Writing = false
	a.Stale = objectChanged && sameVersion
	if succeeded {
		delete(a.backoffs, traits.Class)
	} else {
		a.editBackoff(traits.Class).Record(result, now)
	}
	if traits.Removes {
		a.MayBeRemoved = succeeded || result.Unanswered()
	}
	if traits.Class == action.PodRemoval {
		a.OverBudget = result.Outcome == action.OverBudget
		a.Removed = succeeded && traits.Removes
	}

	switch result.Kind {
	case action.SetDisruptionTarget, action.FailPod:
		a.statusWriteDone(result, now)
	case action.EvictPod:
		a.Budget.evictionDone(result)
	case action.ForceDeletePod:
		a.ForceDeleted = a.ForceDeleted || succeeded
	}
}

func (a *Attempts) editBackoff(class action.Class) *retry.Backoff {
	if a.backoffs == nil {
		a.backoffs = map[action.Class]*retry.Backoff{}
	}
	if a.backoffs[class] == nil {
		a.backoffs[class] = &retry.Backoff{}
	}
	return a.backoffs[class]
}

// statusWriteDone gives up on a pod's DisruptionTarget condition once it has been refused for long enough.
func (a *Attempts) statusWriteDone(result action.Result, now time.Time) {
	// An API server that is away, or asks us to slow down, has refused nothing.
	serverError := result.Outcome == action.Failed && result.RetryAfter == 0
	if result.Outcome != action.Refused && !serverError {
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
		delete(a.backoffs, class)
		return
	}
	if backoff := a.backoffs[class]; backoff.NotBefore.After(lastTry) {
		backoff.NotBefore = lastTry
	}
}
