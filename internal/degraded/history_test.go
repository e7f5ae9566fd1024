package degraded

import (
	"testing"
	"time"
)

const window = 20 * time.Minute

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

func TestEndlessFlappingTakesBoundedMemoryAndKeepsItsTally(t *testing.T) {
	var h History
	const end = 10000
	for second := 0; second < end; second += 4 {
		h.Begin(at(second), false)
		h.End(at(second + 1))
		h.Forget(at(second).Add(-window))
	}
	tally := h.Tally(at(end), window, 0)
	if len(h.spans) > mostSpans || tally.Episodes < 297 || tally.Episodes > 303 || (tally.Bad-window/4).Abs() > 3*time.Second {
		t.Errorf("%d spans and %v, want 300 episodes and a quarter of the window", len(h.spans), tally)
	}
}

func TestRetractTakesBackOnlyWhatCameSince(t *testing.T) {
	var h History
	h.Begin(at(0), false)
	h.End(at(10))
	h.Begin(at(20), false)
	h.Retract(at(25))
	h.Begin(at(40), false)
	h.Retract(at(35))
	if got, want := h.Tally(at(100), window, 0), (Tally{2, 15 * time.Second, window}); got != want {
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
