package zones

import (
	"testing"
	"time"
)

func TestStatesAndRates(t *testing.T) {
	policy := Policy{Rate: 0.1, SecondaryRate: 0.01, LargeSize: 50, UnhealthyShare: 0.55}
	for _, c := range []struct {
		zone  Count
		state State
		rate  float64
	}{
		{Count{0, 0}, Normal, 0.1},
		{Count{3, 2}, Normal, 0.1},
		{Count{20, 10}, Normal, 0.1},
		{Count{20, 11}, PartialDisruption, 0},
		{Count{50, 49}, PartialDisruption, 0},
		{Count{51, 50}, PartialDisruption, 0.01},
		{Count{1, 1}, FullDisruption, 0.1},
	} {
		if state, rate := policy.State(c.zone), policy.RateIn(c.zone, Count{1000, 500}); state != c.state || rate != c.rate {
			t.Errorf("%+v: %s at %v, want %s at %v", c.zone, state, rate, c.state, c.rate)
		}
	}
	if rate := policy.RateIn(Count{5, 5}, Count{9, 9}); rate != 0 {
		t.Errorf("rate %v with every zone down", rate)
	}
}

func TestQueueKeepsItsHeadUntilItIsRemoved(t *testing.T) {
	q := NewQueue()
	q.Add("first")
	q.Head()
	q.Add("second")
	q.Add("first")
	for _, want := range []string{"first", "second", ""} {
		if once, twice := q.Head(), q.Head(); once != want || twice != want {
			t.Fatalf("head is %q, then %q, want %q", once, twice, want)
		}
		q.Remove(want)
	}
}

func TestQueueSpacesFromTheLatestLanding(t *testing.T) {
	q, now := NewQueue(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	q.Landed(now)
	q.Landed(now.Add(-time.Hour))
	if got := q.OpensAt(0.1).Sub(now); got != 10*time.Second {
		t.Errorf("opens after %v", got)
	}
	if !q.OpensAt(1e-300).After(now) {
		t.Error("a tiny rate overflows")
	}
}
