package journal

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2/textlogger"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/slots"
)

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

type stopped struct{}

func (stopped) Now() time.Time            { return at(0) }
func (stopped) BlindnessEnded() time.Time { return time.Time{} }

func TestEventsOfNodesGoBeforeThoseOfPods(t *testing.T) {
	var events Events
	events.Take(Transition{Kind: EvictionBegan, Pod: &kube.Pod{}})
	events.Take(Transition{Kind: HeardAgain})
	events.Take(Transition{Kind: NodeRemoved, Node: &kube.Node{}})
	var reasons []string
	for range events.Len() {
		reasons = append(reasons, events.Next(stopped{}, slots.NewPool(1)).Event().Reason)
	}
	if want := []string{"RemovingNode", "TaintManagerEviction"}; !slices.Equal(reasons, want) {
		t.Errorf("got %v, want %v", reasons, want)
	}
}

func TestAnEventIsTriedAgainOnlyIfUnansweredAndYoung(t *testing.T) {
	for _, c := range []struct {
		outcome            action.Outcome
		age, kept, dropped int
	}{
		{outcome: action.Lost, age: 299, kept: 1},
		{outcome: action.Lost, age: 300, dropped: 1},
		{outcome: action.Refused, dropped: 1},
		{outcome: action.Outdated},
	} {
		var events Events
		request := action.Request{Kind: action.WriteEvent, Body: &action.Event{At: at(0)}}
		events.Done(action.Result{Request: request, Outcome: c.outcome}, at(c.age))
		if events.Len() != c.kept || events.Dropped != c.dropped {
			t.Errorf("%+v: %d kept and %d dropped", c, events.Len(), events.Dropped)
		}
	}
}

func TestFailingWritesAreLoggedOnceInTenSecondsAndCounted(t *testing.T) {
	var out strings.Builder
	log := Log(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&out))), false)
	for second := range 11 {
		log(Transition{Kind: Answered, At: at(second), Result: &action.Result{
			Request: action.Request{Kind: action.DeletePod}, Outcome: action.Failed, Err: errors.New("server error"),
		}})
	}
	got := out.String()
	if strings.Count(got, "A write failed") != 2 || !strings.HasSuffix(got, "unloggedFailures=9\n") {
		t.Errorf("want two lines, the second counting nine more:\n%s", got)
	}
}
