// Package traffic tells the pods that Services send traffic to from the rest. It lists
// Services only while pods may have to be marked, so a healthy cluster pays nothing.
package traffic

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	refreshPeriod = time.Minute
	// refusedPeriod is long, so that a lack of this optional right never fails /readyz.
	refusedPeriod = 10 * time.Minute
)

// Services is the selectors last listed.
type Services struct {
	clock retry.Clock
	emit  journal.Stream

	wanted  bool
	due     time.Time
	reading retry.Reading
	// selectors are by namespace; nil until a list has worked.
	selectors map[string][]labels.Selector
	// selected remembers answers, since the replicas of a workload have the same labels.
	selected map[labelled]bool
}

type labelled struct {
	namespace string
	labels    kube.Labels
}

// New returns Services that are not listed yet.
func New(clock retry.Clock, emit journal.Stream) *Services {
	return &Services{clock: clock, emit: emit}
}

// Want has the Services listed, unless that was done recently.
func (s *Services) Want() { s.wanted = s.wanted || !s.clock.Now().Before(s.due) }

// Next returns the list to send, or nil.
func (s *Services) Next() *action.Request {
	if !s.wanted || !s.reading.Idle(s.clock) {
		return nil
	}
	s.reading.Send(s.clock.Now())
	return &action.Request{Kind: action.ListServices}
}

// Done takes in its result, and reports whether Reaches may now answer otherwise.
func (s *Services) Done(result action.Result) bool {
	now := s.clock.Now()
	s.reading.Record(result, now, 0)
	switch s.wanted = false; result.Outcome {
	case action.OK:
		s.due, s.selectors, s.selected = now.Add(refreshPeriod), result.Selectors, map[labelled]bool{}
	case action.Refused:
		s.due = now.Add(refusedPeriod)
		s.emit(journal.Transition{Kind: journal.ServicesRefused, Err: result.Err})
	}
	return result.Outcome == action.OK
}

// Reaches reports whether a Service selects a pod. Without the Services, it goes by the pod's looks.
func (s *Services) Reaches(pod *kube.Pod) bool {
	if s.selectors == nil {
		return pod.LooksLikeServer
	}
	key := labelled{pod.Namespace, pod.Labels}
	selected, known := s.selected[key]
	if !known {
		set := pod.Labels.Set()
		selected = slices.ContainsFunc(s.selectors[pod.Namespace], func(selector labels.Selector) bool { return selector.Matches(set) })
		s.selected[key] = selected
	}
	return selected
}
