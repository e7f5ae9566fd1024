package action

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Outcome classifies an answer.
type Outcome uint8

const (
	// OK means that the request was carried out.
	OK Outcome = iota
	// Missing means that the object does not exist.
	Missing
	// Outdated means that a precondition failed.
	Outdated
	// OverBudget means that a PodDisruptionBudget refused an eviction.
	OverBudget
	// Refused means that the API server answered no.
	Refused
	// Failed means a 429 or a 5xx: a write probably did not take effect.
	Failed
	// Lost means that no answer came: a write may have taken effect.
	Lost
)

// Result is the answer to a Request.
type Result struct {
	Request
	Outcome Outcome
	Err     error
	// RetryAfter is how long the API server asked us to wait.
	RetryAfter time.Duration
	// Update holds the Nodes, Leases or pods that came back, if any.
	Update *kube.Update
	// Reply holds whatever else came back.
	Reply Reply
}

// Unanswered reports whether the result says more of the API server than of the request.
func (r Result) Unanswered() bool { return r.Outcome == Failed || r.Outcome == Lost }

// Answered reports whether a read showed what is there, or that nothing is.
func (r Result) Answered() bool { return r.Outcome == OK || r.Outcome == Missing }

// WriteFailed reports whether a write failed for a reason that an operator should hear of.
// A lost race, an object that is gone and a disruption budget at work are no such reasons.
func (r Result) WriteFailed() bool {
	return r.Kind.IsWrite() && (r.Unanswered() || r.Outcome == Refused)
}

// Reply holds the fields that only some kinds of result have. Each type of Reply has a method on Result that
// returns it, or the zero value if the result has another.
type Reply interface{ isReply() }

// PauseReply answers a ReadPause, which reads two ConfigMaps. The Result's Outcome is that of the first.
type PauseReply struct {
	// Cluster has the pause of the whole cluster, and Scoped those of nodes and selectors.
	Cluster, Scoped PauseRecord
	// OtherReadsWork says that the first read failed, although the API server answers others.
	OtherReadsWork bool
}

// PauseRecord is what was read from one ConfigMap of pauses.
type PauseRecord struct {
	Pauses []records.ScopedPause
	// Malformed says what is wrong with the ConfigMap's contents.
	Malformed error
	// Err says why the ConfigMap could not be read. That it does not exist is no error.
	Err error
}

// StatusReply answers a ReadStatus.
type StatusReply struct {
	// Status is nil if the record is malformed.
	Status *records.Status
}

// HistoryReply answers a ReadHistory.
type HistoryReply struct {
	History *records.History
	// Malformed says what is wrong with the record.
	Malformed error
}

// CanaryReply comes with a canary that failed.
type CanaryReply struct {
	// OtherWritesWork says that the API server refuses the status record alone.
	OtherWritesWork bool
}

// ServicesReply answers a ListServices.
type ServicesReply struct {
	// Selectors has the selectors of each namespace's Services.
	Selectors map[string][]labels.Selector
}

// HandshakeReply answers a Handshake.
type HandshakeReply struct{ KubeletAnswers bool }

func (PauseReply) isReply()     {}
func (StatusReply) isReply()    {}
func (HistoryReply) isReply()   {}
func (CanaryReply) isReply()    {}
func (ServicesReply) isReply()  {}
func (HandshakeReply) isReply() {}

func replyAs[T Reply](reply Reply) T {
	typed, _ := reply.(T)
	return typed
}

// PauseReply returns the Reply to a ReadPause.
func (r Result) PauseReply() PauseReply { return replyAs[PauseReply](r.Reply) }

// StatusReply returns the Reply to a ReadStatus.
func (r Result) StatusReply() StatusReply { return replyAs[StatusReply](r.Reply) }

// HistoryReply returns the Reply to a ReadHistory.
func (r Result) HistoryReply() HistoryReply { return replyAs[HistoryReply](r.Reply) }

// CanaryReply returns the Reply to a canary.
func (r Result) CanaryReply() CanaryReply { return replyAs[CanaryReply](r.Reply) }

// ServicesReply returns the Reply to a ListServices.
func (r Result) ServicesReply() ServicesReply { return replyAs[ServicesReply](r.Reply) }

// HandshakeReply returns the Reply to a Handshake.
func (r Result) HandshakeReply() HandshakeReply { return replyAs[HandshakeReply](r.Reply) }
