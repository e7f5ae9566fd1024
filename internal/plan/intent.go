package plan

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

// Intent is one thing that we mean to do, now or later. It has a part for people and a part for the API server,
// and either may be empty.
type Intent struct {
	// Step names the intent in the status, and About completes its words.
	Step  Step
	About string
	// At is when the step is expected, if that is known.
	At time.Time
	// Held is what keeps the step waiting, if anything does.
	Held *records.Hold

	// Send is the request that carries the intent out. It is empty until the intent is due and nothing holds it.
	Send action.Kind
	// Class, if set, is the request's urgency in the place of its kind's.
	Class action.Class
	// Reason says why, for the log.
	Reason string
	// Pod is the pod that the request is about. It is nil for a request about the node.
	Pod *cache.PodInfo
	// Deadline is when the request came due. A live read counts only if it began after that.
	Deadline eviction.Deadline
	// Overdue says that an eviction came due during a hold, and so needs the node's turn in its zone.
	Overdue bool
	// Waited is how long the pod's disruption budget has had to allow an eviction.
	Waited cache.Waited
	// RetryDelay is how long a pod is passed over if its drain is refused.
	RetryDelay time.Duration
}

func (i *Intent) why() action.Why { return action.Why{Reason: i.Reason, Due: i.Deadline.At} }

// class returns the urgency of the intent's request. A pod whose last write failed goes behind the untried ones.
func (i *Intent) class() action.Class {
	usual := i.Send.Traits().Class
	if i.Pod != nil && i.Pod.Attempts().Backoff(usual).Failures > 0 {
		return action.PodRetries
	}
	if i.Class != 0 {
		return i.Class
	}
	return usual
}
