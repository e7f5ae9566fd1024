package zones

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

var testRates = Rates{Rate: 0.1, SecondaryRate: 0.01, LargeSize: 50, UnhealthyShare: 0.55}

func TestStatesAndRates(t *testing.T) {
	cluster := Count{Nodes: 1000, Unhealthy: 500}
	tests := []struct {
		zone  Count
		state records.ZoneState
		rate  float64
	}{
		{Count{Nodes: 0, Unhealthy: 0}, records.ZoneNormal, 0.1},
		{Count{Nodes: 3, Unhealthy: 2}, records.ZoneNormal, 0.1},
		{Count{Nodes: 20, Unhealthy: 10}, records.ZoneNormal, 0.1},
		{Count{Nodes: 20, Unhealthy: 11}, records.ZonePartial, 0},
		{Count{Nodes: 50, Unhealthy: 49}, records.ZonePartial, 0},
		{Count{Nodes: 51, Unhealthy: 50}, records.ZonePartial, 0.01},
		{Count{Nodes: 1, Unhealthy: 1}, records.ZoneFull, 0.1},
	}
	for _, test := range tests {
		if state := testRates.State(test.zone); state != test.state {
			t.Errorf("%+v is in %s, want %s", test.zone, state, test.state)
		}
		if rate := testRates.RateIn(test.zone, cluster); rate != test.rate {
			t.Errorf("%+v has the rate %v, want %v", test.zone, rate, test.rate)
		}
	}
}

func TestTheRateIsZeroWhileEveryZoneIsDown(t *testing.T) {
	if rate := testRates.RateIn(Count{Nodes: 5, Unhealthy: 5}, Count{Nodes: 9, Unhealthy: 9}); rate != 0 {
		t.Errorf("the rate is %v", rate)
	}
}

func TestAQueueKeepsItsHeadUntilThatIsRemoved(t *testing.T) {
	queue := newQueue()
	queue.add("first")
	queue.add("second")
	queue.add("first")
	for _, want := range []string{"first", "second", ""} {
		if got := queue.Head(); got != want {
			t.Fatalf("the head is %q, want %q", got, want)
		}
		queue.remove(want)
	}
}

func TestAQueueSpacesFromTheLatestWrite(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	queue := newQueue()
	queue.recordWrite(now)
	queue.recordWrite(now.Add(-time.Hour))
	if got := queue.NextWriteAt(0.1).Sub(now); got != 10*time.Second {
		t.Errorf("it opens after %v, want 10s", got)
	}
	if !queue.NextWriteAt(1e-300).After(now) {
		t.Error("a tiny rate overflows")
	}
}
