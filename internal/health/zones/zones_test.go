package zones

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func TestStatesAndRates(t *testing.T) {
	rates := Rates{Rate: 0.1, SecondaryRate: 0.01, LargeSize: 50, UnhealthyShare: 0.55}
	for _, c := range []struct {
		zone  Count
		state records.ZoneState
		rate  float64
	}{
		{Count{0, 0}, records.ZoneNormal, 0.1},
		{Count{3, 2}, records.ZoneNormal, 0.1},
		{Count{20, 10}, records.ZoneNormal, 0.1},
		{Count{20, 11}, records.ZonePartial, 0},
		{Count{50, 49}, records.ZonePartial, 0},
		{Count{51, 50}, records.ZonePartial, 0.01},
		{Count{1, 1}, records.ZoneFull, 0.1},
	} {
		if state, rate := rates.State(c.zone), rates.RateIn(c.zone, Count{1000, 500}); state != c.state || rate != c.rate {
			t.Errorf("%+v: %s at %v, want %s at %v", c.zone, state, rate, c.state, c.rate)
		}
	}
	if rate := rates.RateIn(Count{5, 5}, Count{9, 9}); rate != 0 {
		t.Errorf("rate %v with every zone down", rate)
	}
}

func TestPacerKeepsItsHeadUntilItIsRemoved(t *testing.T) {
	p := newPacer()
	p.set("first", true)
	p.set("second", true)
	p.set("first", true)
	for _, want := range []string{"first", "second", ""} {
		if once, twice := p.Head(), p.Head(); once != want || twice != want {
			t.Fatalf("head is %q, then %q, want %q", once, twice, want)
		}
		p.set(want, false)
	}
}

func TestPacerSpacesFromTheLatestLanding(t *testing.T) {
	p, now := newPacer(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	p.land(now)
	p.land(now.Add(-time.Hour))
	if got := p.OpensAt(0.1).Sub(now); got != 10*time.Second {
		t.Errorf("opens after %v", got)
	}
	if !p.OpensAt(1e-300).After(now) {
		t.Error("a tiny rate overflows")
	}
}
