// Package action is the vocabulary between deciding and doing: each Request is one request to the API server or
// to a kubelet, and comes back as a Result.
//
// A Request has what all requests share, and a Body with the fields of its own Kind. A Result likewise has a Reply.
//
// To add a kind of request:
//
//  1. Define it in kinds.go. If it needs fields that no Body in this file has, give it a Body of its own.
//  2. Give it a sender in kube/writer, and a case in the simulated API server (sim/server.go).
//  3. Have a rule in package plan ask for it, or add it to the engine's housekeeping.
package action

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// Request is one thing to ask of the API server or of a kubelet.
type Request struct {
	Kind Kind
	// Node and Pod are the objects that the request is about, if any. Their UIDs and versions guard a write.
	Node *kube.Node
	Pod  *kube.Pod
	// Body is nil for a Kind that needs nothing more.
	Body Body

	// At is when the request was decided and sent.
	At time.Time
	// Class and Slot say which place the request occupies until it is done.
	Class Class
	Slot  slots.Ticket
}

// Body holds the fields that only some kinds of request have. Each type of Body has a method on Request that
// returns it, or the zero value if the request has another.
type Body interface{ isBody() }

// Why is part of the Body of every change to a node or a pod.
type Why struct {
	// Reason is for people.
	Reason string
	// Due is when the change became right to make.
	Due time.Time
}

// ConditionChange is the Body of MarkUnknown, SetDegraded and ClearDegraded.
type ConditionChange struct {
	Why
	// Heard is the time of the node's last heartbeat or, if NeverHeard, of our first sight of the node.
	Heard      time.Time
	NeverHeard bool
}

// NodeChange is the Body of UpdateNode.
type NodeChange struct {
	Why
	Taints taints.Change
	// Annotations has those that change. An empty value removes its key.
	Annotations map[string]string
	// Queue names the policy in whose queue a NoExecute taint had its turn. It is empty for the zone's own queue.
	Queue string
}

// PodChange is the Body of every write to a pod.
type PodChange struct {
	Why
	// Taint is the one for which the pod is evicted, if any.
	Taint *v1.Taint
	// AnyVersion says that the pod's UID alone guards the write.
	AnyVersion bool
	// Overdue says that the removal came due during a hold, and so needs its node's turn.
	Overdue bool
	// RetryDelay is how long the pod is passed over if its drain is refused, so that other pods get their turn.
	RetryDelay time.Duration
}

// OfResource is the Body of List, SampleNodes, Reopen and Relist.
type OfResource struct{ Resource kube.Resource }

// OfPodWatch is the Body of WatchPods and UnwatchPods.
type OfPodWatch struct{ Watch kube.PodWatch }

// StatusWrite is the Body of WriteStatus.
type StatusWrite struct {
	Status *records.Status
	// Canary says that the point of the write is to learn whether the API server takes any.
	Canary bool
}

// HistoryWrite is the Body of WriteHistory.
type HistoryWrite struct{ History *records.History }

// PolicyStatusWrite is the Body of WritePolicyStatus.
type PolicyStatusWrite struct{ Policy *api.NodeLifecyclePolicy }

// Event is the Body of WriteEvent. It is a Kubernetes event, in less memory.
type Event struct {
	// Kind and Object name the involved object.
	Kind   string
	Object kube.Meta
	// Record, if set, names one of our ConfigMaps in the place of Object.
	Record func(records.Home) string

	Type    string
	Reason  string
	Message string
	Source  string
	At      time.Time
	// Occasion, if set, names the event, so that a second leader cannot repeat it.
	Occasion string
}

func (ConditionChange) isBody()   {}
func (NodeChange) isBody()        {}
func (PodChange) isBody()         {}
func (OfResource) isBody()        {}
func (OfPodWatch) isBody()        {}
func (StatusWrite) isBody()       {}
func (HistoryWrite) isBody()      {}
func (PolicyStatusWrite) isBody() {}
func (*Event) isBody()            {}

func bodyAs[T Body](body Body) T {
	typed, _ := body.(T)
	return typed
}

// ConditionChange returns the Body of a write to a node's conditions.
func (r Request) ConditionChange() ConditionChange { return bodyAs[ConditionChange](r.Body) }

// NodeChange returns the Body of an UpdateNode.
func (r Request) NodeChange() NodeChange { return bodyAs[NodeChange](r.Body) }

// PodChange returns the Body of a write to a pod.
func (r Request) PodChange() PodChange { return bodyAs[PodChange](r.Body) }

// Resource returns the resource that is listed, or whose watch is restarted.
func (r Request) Resource() kube.Resource { return bodyAs[OfResource](r.Body).Resource }

// PodWatch returns the watch that is opened or closed.
func (r Request) PodWatch() kube.PodWatch { return bodyAs[OfPodWatch](r.Body).Watch }

// StatusWrite returns the Body of a WriteStatus.
func (r Request) StatusWrite() StatusWrite { return bodyAs[StatusWrite](r.Body) }

// HistoryWrite returns the Body of a WriteHistory.
func (r Request) HistoryWrite() HistoryWrite { return bodyAs[HistoryWrite](r.Body) }

// PolicyStatusWrite returns the Body of a WritePolicyStatus.
func (r Request) PolicyStatusWrite() PolicyStatusWrite { return bodyAs[PolicyStatusWrite](r.Body) }

// Event returns the Body of a WriteEvent.
func (r Request) Event() *Event { return bodyAs[*Event](r.Body) }

// Why returns the grounds for a change to a node or a pod.
func (r Request) Why() Why {
	switch body := r.Body.(type) {
	case ConditionChange:
		return body.Why
	case NodeChange:
		return body.Why
	case PodChange:
		return body.Why
	}
	return Why{}
}

// StartsEviction reports whether the request gives a node its first lifecycle NoExecute taint.
func (r Request) StartsEviction() bool { return r.NodeChange().Taints.StartsEviction() }

// Owner returns the name of the object whose share of the slots the request uses.
func (r Request) Owner() string {
	if event := r.Event(); event != nil {
		return event.Object.Name
	}
	if r.Node != nil {
		return r.Node.Name
	}
	return ""
}
