package retry

import (
	"errors"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

var (
	start   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	failure = action.Result{Outcome: action.Failed, Err: errors.New("server error")}
)

type clock struct{ now, regained time.Time }

func (c clock) Now() time.Time            { return c.now }
func (c clock) BlindnessEnded() time.Time { return c.regained }

func TestTheWaitDoublesUpToALimitAndASuccessEndsIt(t *testing.T) {
	var b Backoff
	// Enough failures to overflow a shift.
	want := 100 * time.Millisecond
	for i := 1; i <= 100; i++ {
		b.Record(failure, start)
		if b.NotBefore.Sub(start) != want {
			t.Fatalf("failure %d waits %v, want %v", i, b.NotBefore.Sub(start), want)
		}
		want = min(2*want, 10*time.Second)
	}
	b.Record(action.Result{}, start)
	if b != (Backoff{}) {
		t.Errorf("a success leaves %+v", b)
	}
}

func TestOnlyTheFirstFourLostRacesAreRetriedAtOnce(t *testing.T) {
	var b Backoff
	for i := 1; i <= 5; i++ {
		b.Record(action.Result{Outcome: action.Outdated}, start)
		if b.Waiting(clock{now: start}) != (i == 5) {
			t.Errorf("after conflict %d: %+v", i, b)
		}
	}
}

func TestWhatFailedWhileWeWereBlindNeedNotWait(t *testing.T) {
	var b Backoff
	b.Record(failure, start)
	soon := start.Add(time.Millisecond)
	if !b.Waiting(clock{now: soon}) || b.Waiting(clock{now: soon, regained: soon}) {
		t.Error("want a wait that ends when sight returns")
	}
}

func TestASlowAnswerStaysFreshLongerButShowsNothingAfterItsRequest(t *testing.T) {
	var r Reading
	answered := start.Add(3 * time.Second)
	r.Record(action.Result{Request: action.Request{At: start}}, answered, time.Second)
	if !r.Shows(start, answered.Add(5*time.Second)) || r.Shows(start, answered.Add(6*time.Second)) {
		t.Error("want it fresh for twice as long as it took")
	}
	if r.Shows(start.Add(time.Second), answered) {
		t.Error("it vouches for a time after it was sent")
	}
}
