package reachability

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

var answer, noAnswer = action.Result{Outcome: action.OK}, action.Result{Outcome: action.Lost}

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

func newSight() *Monitor {
	settings := &policy.ManagerSettings{}
	settings.GracePeriod.Duration = 40 * time.Second
	return NewMonitor(settings, func(journal.Transition) {}, at(0))
}

func pinged(s *Monitor, second int, result action.Result) {
	s.SetTime(at(second))
	s.PingDone(result)
}

func TestTimeFromTheLastAnswerToTheNextDoesNotCount(t *testing.T) {
	s := newSight()
	start := s.Stamp()
	pinged(s, 10, answer)
	pinged(s, 15, noAnswer)
	pinged(s, 40, answer)
	if s.SetTime(at(45)); s.Since(start) != 15*time.Second {
		t.Errorf("%v count, want the 10s before and the 5s after", s.Since(start))
	}
}

func TestSightReturnsOnlyWhenEveryReasonHasEnded(t *testing.T) {
	s := newSight()
	pinged(s, 20, noAnswer)
	s.CanaryFailed(nil)
	if pinged(s, 21, answer); !s.Blind() {
		t.Error("an answer to a read ended the blindness of failing writes")
	}
	if s.WriteSeen(); s.Blind() {
		t.Error("still blind with reads and writes working")
	}
}

func TestKubeletsGetAsLongToReturnAsWeWereBlindWithinBounds(t *testing.T) {
	// The bounds are two renewal intervals and the grace period.
	for blind, wait := range map[int]int{5: 20, 30: 30, 600: 40} {
		s := newSight()
		pinged(s, 1, noAnswer)
		pinged(s, blind, answer)
		s.SetTime(at(blind + wait - 1))
		early := s.Settled()
		if s.SetTime(at(blind + wait)); early || !s.Settled() {
			t.Errorf("after %ds of blindness, want it settled in exactly %ds", blind, wait)
		}
	}
}

func TestAQuietWatchIsStaleOnlyWhileItOwesAnEvent(t *testing.T) {
	var w Watch
	newer := []kube.Object{&kube.Node{Meta: kube.Meta{Version: 7}}}
	if w.Record(kube.Update{Source: kube.Relisted, Version: 5}, at(0)); w.Stale(at(100), at(0)) {
		t.Error("stale although nothing has changed")
	}
	if w.Record(kube.Update{Source: kube.Fetched, Objects: newer}, at(100)); w.Stale(at(101), at(0)) || !w.Stale(at(102), at(0)) {
		t.Error("want it stale 2s after we read a newer object")
	}
	if w.Record(kube.Update{Source: kube.Watched, Objects: newer}, at(103)); w.Stale(at(200), at(103)) {
		t.Error("stale although it has caught up")
	}
}
