package degraded

import (
	"testing"
	"time"
)

const window = 20 * time.Minute

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

func TestEndlessFlappingTakesBoundedMemoryAndKeepsItsTally(t *testing.T) {
	var h episodes
	const end = 10000
	for second := 0; second < end; second += 4 {
		h.begin(at(second), false)
		h.end(at(second + 1))
		h.forget(at(second).Add(-window))
	}
	tally := h.tally(at(end), window, 0)
	if len(h.spans) > mostSpans || tally.Episodes < 297 || tally.Episodes > 303 || (tally.Bad-window/4).Abs() > 3*time.Second {
		t.Errorf("%d spans and %v, want 300 episodes and a quarter of the window", len(h.spans), tally)
	}
}

func TestRetractTakesBackOnlyWhatCameSince(t *testing.T) {
	var h episodes
	h.begin(at(0), false)
	h.end(at(10))
	h.begin(at(20), false)
	h.retract(at(25))
	h.begin(at(40), false)
	h.retract(at(35))
	if got, want := h.tally(at(100), window, 0), (Tally{2, 15 * time.Second, window}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDegradedNeedsBothEpisodesAndTime(t *testing.T) {
	for tally, want := range map[Tally]bool{
		{3, window / 10, window}: true, {2, window, window}: false, {50, window/10 - time.Second, window}: false,
	} {
		if tally.Degraded() != want {
			t.Errorf("%v: want %v", tally, want)
		}
	}
}
