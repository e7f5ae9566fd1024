// Package action is the vocabulary between deciding and doing: each Request is
// one request to the API server or a kubelet, and comes back as a Result.
package action

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// Request is one thing to ask of the API server. Writes to Node and Pod are
// guarded by the versions given here.
type Request struct {
	Kind Kind
	// At is when it was decided and sent, and Due when it became right to do.
	At, Due time.Time
	// Reason says why, for people.
	Reason string
	// Taint is the one for which a pod is evicted. Heard is a node's last heartbeat or, if NeverHeard, our first sight of it.
	Taint      *v1.Taint
	Heard      time.Time
	NeverHeard bool
	// Class and Slot say which place the request occupies until it is done.
	Class Class
	Slot  slots.Ticket

	Resource kube.Resource
	Watch    kube.PodWatch
	Node     *kube.Node
	Pod      *kube.Pod
	// AnyVersion guards a pod by its UID alone.
	AnyVersion bool
	// Paced says that a removal is overdue, and so needs its node's turn.
	Paced bool
	// Rest is how long a pod is passed over if its drain is refused, so that the pods behind it get their turn.
	Rest time.Duration
	// Queue names the policy in whose queue a NoExecute taint had its turn; empty for the zone's own.
	Queue string

	Taints taints.Change
	// Annotations are those that change. An empty value removes its key.
	Annotations map[string]string

	Status  *records.Status
	History *records.History
	// Canary says that the point of a WriteStatus is to learn whether any write lands.
	Canary bool
	Event  *Event
	Policy *api.NodeLifecyclePolicy
}

// Event is a Kubernetes event, in less memory.
type Event struct {
	Kind                          string
	Object                        kube.Meta
	Type, Reason, Message, Source string
	At                            time.Time
	// Occasion, if set, names the event, so that a second leader cannot repeat it.
	Occasion string
	// Record, if set, names one of our ConfigMaps in the place of Object.
	Record func(records.Home) string
}

// Outcome classifies an answer.
type Outcome uint8

const (
	// OK means done.
	OK Outcome = iota
	// Missing means that the object does not exist.
	Missing
	// Outdated means that a precondition failed.
	Outdated
	// OverBudget means that a PodDisruptionBudget refused an eviction.
	OverBudget
	// Refused means that the API server answered no.
	Refused
	// Failed means a 429 or a 5xx: the write probably did not land.
	Failed
	// Lost means no answer: the write may have landed.
	Lost
)

// Result is the answer to a Request.
type Result struct {
	Request
	Outcome Outcome
	Err     error
	// RetryAfter is how long the API server asked us to wait.
	RetryAfter time.Duration
	// Update holds the objects that came back, if any.
	Update *kube.Update
	// Pause answers a ReadPause, unless Malformed says what is wrong with the record.
	Pause     records.Pause
	Malformed error
	// Scoped comes with it.
	Scoped ScopedPauses
	// KubeletAnswers answers a Handshake.
	KubeletAnswers bool
	// OthersAnswer says that a ReadPause or a Canary failed for the record alone.
	OthersAnswer bool
	// Selectors answers ListServices, by namespace.
	Selectors map[string][]labels.Selector
	// Recorded answers ReadStatus, and StoredHistory ReadHistory.
	Recorded      *records.Status
	StoredHistory *records.History
}

// ScopedPauses is a read of their record.
type ScopedPauses struct {
	Pauses []records.ScopedPause
	// Malformed says what is wrong with the record, and Err that it could not be read.
	Malformed, Err error
}

// Unanswered reports whether the result says more of the API server than of the request.
func (r Result) Unanswered() bool { return r.Outcome == Failed || r.Outcome == Lost }

// Answered reports whether a read showed what is there, or that nothing is.
func (r Result) Answered() bool { return r.Outcome == OK || r.Outcome == Missing }

// WriteFailed reports whether a write failed for a reason that an operator should
// hear of: not a lost race, an object that is gone, or a budget at work.
func (r Result) WriteFailed() bool {
	return r.Kind.IsWrite() && (r.Unanswered() || r.Outcome == Refused)
}

// Owner returns whose share of the slots it uses.
func (r *Request) Owner() string {
	if r.Event != nil {
		return r.Event.Object.Name
	} else if r.Node != nil {
		return r.Node.Name
	}
	return ""
}
