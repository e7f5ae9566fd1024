// Package action is the vocabulary between deciding and doing: each Request is
// one request to the API server, and comes back as a Result.
package action

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/slots"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/taints"
)

// Kind says what a Request does. The names of writes are values of metric labels.
type Kind string

// Reads.
const (
	// Probe reads the pause record, which also shows that the API server answers.
	Probe      Kind = "read_pause"
	ReadStatus Kind = "read_status"
	ReadLease  Kind = "read_lease"
	ReadNode   Kind = "read_node"
	ReadPod    Kind = "read_pod"
	// List lists Resource; pods only on Node.
	List Kind = "list"
	// SampleNodes looks for a Node that is newer than the watch.
	SampleNodes Kind = "sample_nodes"
	// Reopen and Relist restart the watch of Resource.
	Reopen Kind = "reopen"
	Relist Kind = "relist"
)

// Writes.
const (
	MarkUnknown Kind = "mark_unknown"
	// UpdateNode writes taints, the swap annotation and labels together.
	UpdateNode    Kind = "update_node"
	SetDegraded   Kind = "set_degraded"
	ClearDegraded Kind = "clear_degraded"
	MarkPod       Kind = "mark_pod_not_ready"
	// CondemnPod sets the DisruptionTarget condition.
	CondemnPod Kind = "set_disruption_target"
	DeletePod  Kind = "delete_pod"
	// EvictPod and DrainPod use the Eviction API, for a taint and for a degraded node.
	EvictPod    Kind = "evict_pod"
	DrainPod    Kind = "drain_pod"
	WriteStatus Kind = "write_status"
	WriteEvent  Kind = "write_event"
)

// Changes lists the kinds that change a node or a pod.
var Changes = []Kind{MarkUnknown, UpdateNode, SetDegraded, ClearDegraded, MarkPod, CondemnPod, DeletePod, EvictPod, DrainPod}

// IsChange reports whether the kind changes a node or a pod.
func (k Kind) IsChange() bool { return slices.Contains(Changes, k) }

// IsWrite reports whether the kind changes anything.
func (k Kind) IsWrite() bool { return k.IsChange() || k == WriteStatus || k == WriteEvent }

// Request is one thing to ask of the API server. Writes to Node and Pod are
// guarded by the versions given here.
type Request struct {
	Kind Kind
	// At is when it was decided and sent, and Due when it became right to do.
	At, Due time.Time
	// Reason says why, for people.
	Reason string
	// Queue and Slot say which place the request occupies until it is done.
	Queue uint8
	Slot  slots.Ticket

	Resource cluster.Resource
	Node     *cluster.Node
	Pod      *cluster.Pod
	// AnyVersion guards a pod by its UID alone.
	AnyVersion bool
	// Paced says that a removal is overdue, and so needs its node's turn.
	Paced bool

	Taints taints.Change
	// SwapNote is the wanted value of the swap annotation; "" removes it.
	SwapNote string

	Status *records.Status
	// Canary says that the point of a WriteStatus is to learn whether any write lands.
	Canary bool
	Event  *Event
}

// Event is a Kubernetes event, in less memory.
type Event struct {
	Kind                          string
	Object                        cluster.Meta
	Type, Reason, Message, Source string
	At                            time.Time
	// Occasion, if set, names the event, so that a second leader cannot repeat it.
	Occasion string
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
	Update *cluster.Update
	// Pause answers a Probe, unless Malformed says what is wrong with the record.
	Pause     records.Pause
	Malformed error
	// OthersAnswer says that a Probe or a Canary failed for the record alone.
	OthersAnswer bool
	// Recorded answers ReadStatus.
	Recorded *records.Status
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

// SilentConditions returns the conditions that MarkUnknown sets, in the kubelet's
// order, with their present status.
func SilentConditions(n *cluster.Node) []v1.NodeCondition {
	return []v1.NodeCondition{
		{Type: v1.NodeMemoryPressure, Status: n.MemoryPressure},
		{Type: v1.NodeDiskPressure, Status: n.DiskPressure},
		{Type: v1.NodePIDPressure, Status: n.PIDPressure},
		{Type: v1.NodeReady, Status: n.Ready},
	}
}

// NodeAfter returns the node as a successful write leaves it, but for its version.
func (r Request) NodeAfter() *cluster.Node {
	n := *r.Node
	switch r.Kind {
	case MarkUnknown:
		if n.Ready != v1.ConditionUnknown {
			n.ReadySince = r.At
		}
		n.Ready, n.MemoryPressure, n.DiskPressure, n.PIDPressure = v1.ConditionUnknown, v1.ConditionUnknown, v1.ConditionUnknown, v1.ConditionUnknown
	case UpdateNode:
		n.Taints, n.SwapNote, n.LabelFixes = r.Taints.Taints, r.SwapNote, nil
	case SetDegraded:
		n.Degraded = v1.ConditionTrue
	case ClearDegraded:
		n.Degraded = ""
	}
	return &n
}

// PodAfter returns the pod as a successful write leaves it, but for its version.
func (r Request) PodAfter() *cluster.Pod {
	p := *r.Pod
	switch r.Kind {
	case MarkPod:
		p.InService = false
	case CondemnPod:
		p.Condemned = true
	case DeletePod, EvictPod, DrainPod:
		p.Terminating = true
	}
	return &p
}
