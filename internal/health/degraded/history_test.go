package degraded

import (
	"testing"
	"time"
)

const window = 20 * time.Minute

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

func TestEndlessFlappingTakesBoundedMemoryAndKeepsItsTally(t *testing.T) {
	const end = 10000
	var h history
	for second := 0; second < end; second += 4 {
		h.begin(at(second), false)
		h.end(at(second + 1))
		h.forget(at(second).Add(-window))
	}
	if len(h.spans) > mostSpans {
		t.Errorf("%d spans, want at most %d", len(h.spans), mostSpans)
	}
	tally := h.tally(at(end), window, 0)
	if tally.Episodes < 297 || tally.Episodes > 303 {
		t.Errorf("%d episodes, want about 300", tally.Episodes)
	}
	if (tally.Bad - window/4).Abs() > 3*time.Second {
		t.Errorf("%v of bad time, want about %v", tally.Bad, window/4)
	}
}

func TestRetractTakesBackOnlyWhatCameSince(t *testing.T) {
	var h history
	h.begin(at(0), false)
	h.end(at(10))
	h.begin(at(20), false)
	h.retract(at(25))
	h.begin(at(40), false)
	h.retract(at(35))
	want := Tally{Episodes: 2, Bad: 15 * time.Second, Window: window}
	if got := h.tally(at(100), window, 0); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDegradedNeedsBothEpisodesAndTime(t *testing.T) {
	for tally, want := range map[Tally]bool{
		{Episodes: 3, Bad: window / 10, Window: window}:              true,
		{Episodes: 2, Bad: window, Window: window}:                   false,
		{Episodes: 50, Bad: window/10 - time.Second, Window: window}: false,
	} {
		if tally.Degraded() != want {
			t.Errorf("%v: want %v", tally, want)
		}
	}
}
