// Package traffic tells the pods that Services send traffic to from the rest, so that those can be marked not Ready
// first. It lists Services only while pods may have to be marked, so a healthy cluster pays nothing. Until a list has
// worked, it guesses from the pod's own spec.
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

// Services holds the selectors of all Services, as last listed.
type Services struct {
	clock retry.Clock
	emit  journal.Stream

	// wanted says that a list is to be sent. No list is wanted before nextList.
	wanted   bool
	nextList time.Time
	list     retry.Reading
	// selectors is by namespace. It is nil until a list has worked.
	selectors map[string][]labels.Selector
	// selected caches the answers of Reaches, since the replicas of a workload have the same labels.
	selected map[podKey]bool
}

// podKey is all of a pod that a Service's selector looks at.
type podKey struct {
	namespace string
	labels    kube.Labels
}

// New returns Services that are not listed yet.
func New(clock retry.Clock, emit journal.Stream) *Services {
	return &Services{clock: clock, emit: emit}
}

// Want has the Services listed, unless that was done recently.
func (s *Services) Want() {
	if !s.clock.Now().Before(s.nextList) {
		s.wanted = true
	}
}

// Next returns the list request to send, or nil.
func (s *Services) Next() *action.Request {
	if !s.wanted || !s.list.Idle(s.clock) {
		return nil
	}
	s.list.Send(s.clock.Now())
	return &action.Request{Kind: action.ListServices}
}

// Done records the list's result, and reports whether Reaches may now answer differently.
func (s *Services) Done(result action.Result) bool {
	now := s.clock.Now()
	s.list.Record(result, now, 0)
	s.wanted = false
	switch result.Outcome {
	case action.OK:
		s.nextList = now.Add(refreshPeriod)
		s.selectors = result.ServicesReply().Selectors
		s.selected = map[podKey]bool{}
	case action.Refused:
		s.nextList = now.Add(refusedPeriod)
		s.emit(journal.Transition{Kind: journal.ServicesRefused, Err: result.Err})
	}
	return result.Outcome == action.OK
}

// Reaches reports whether a Service selects a pod.
func (s *Services) Reaches(pod *kube.Pod) bool {
	if s.selectors == nil {
		return pod.LooksLikeServer
	}
	key := podKey{namespace: pod.Namespace, labels: pod.Labels}
	if selected, ok := s.selected[key]; ok {
		return selected
	}
	podLabels := pod.Labels.Set()
	selected := slices.ContainsFunc(s.selectors[pod.Namespace], func(selector labels.Selector) bool {
		return selector.Matches(podLabels)
	})
	s.selected[key] = selected
	return selected
}
