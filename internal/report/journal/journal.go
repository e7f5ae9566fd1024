// Package journal is the stream of all that happens. Each happening is one
// Transition, and the log, the events, the metrics and the history are made from those alone.
package journal

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// Transition is one thing that happened. Its Kind says which other fields are set.
type Transition struct {
	Kind Kind
	At   time.Time

	Node   *kube.Node
	Pod    *kube.Pod
	Zone   *records.Zone
	Hold   *records.Hold
	Pause  *records.ScopedPause
	Taints []v1.Taint
	Result *action.Result
	// Since is the start of what the transition is about, and Until the end of its effect.
	Since, Until time.Time
	// By names whoever made a change that is not ours.
	By string
	// Detail is for people.
	Detail string
	Err    error
}

// Stream takes transitions in, and dates them.
type Stream func(Transition)

// Kind says what happened. Each kind is one Definition, and is compared by its address.
type Kind = *Definition

// Definition says how one kind of transition is reported. Whatever is left out reports nothing.
type Definition struct {
	// Code names the kind.
	Code string
	// Log writes its log line.
	Log func(klog.Logger, Transition)
	// Event returns its Kubernetes event, or nil.
	Event func(Transition) *action.Event
	// History is the code of its entry in the history, if that entry needs no more than the Detail.
	History records.Code
	// Action is the label under which the metrics count it as a change or, if it has an Err, as a failed write.
	Action string
}
