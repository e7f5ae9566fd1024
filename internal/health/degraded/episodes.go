package degraded

import (
	"fmt"
	"slices"
	"time"
)

const (
	fewestEpisodes = 3
	degradedShare  = 0.10
	drainShare     = 0.25
	// mostSpans bounds the memory of a node that flaps without end.
	mostSpans = 64
)

// span is an episode, or several that were merged to save room.
type span struct {
	start, end time.Time
	bad        time.Duration
	episodes   int
}

// episodes is one node's bad time. The zero value is empty.
type episodes struct {
	spans []span
	// open says that the last span has not ended.
	open bool
}

// begin starts an episode. With resume it is the rest of the previous one.
func (h *episodes) begin(now time.Time, resume bool) {
	if h.open {
		return
	}
	if len(h.spans) == mostSpans {
		h.mergeClosest()
	}
	next := span{start: now, end: now, episodes: 1}
	if resume {
		next.episodes = 0
	}
	h.spans, h.open = append(h.spans, next), true
}

// end ends the open episode.
func (h *episodes) end(now time.Time) {
	if h.open {
		last := &h.spans[len(h.spans)-1]
		last.end, last.bad, h.open = now, now.Sub(last.start), false
	}
}

// retract takes back the episodes that began since the given time, and ends an
// older open one there: they turned out not to be this node's fault.
func (h *episodes) retract(since time.Time) {
	for len(h.spans) > 0 && !h.spans[len(h.spans)-1].start.Before(since) {
		h.spans, h.open = h.spans[:len(h.spans)-1], false
	}
	h.end(since)
}

// forget drops the episodes that ended before the given time, and reports
// whether none is left.
func (h *episodes) forget(before time.Time) bool {
	for len(h.spans) > 0 && h.spans[0].end.Before(before) && (!h.open || len(h.spans) > 1) {
		h.spans = slices.Delete(h.spans, 0, 1)
	}
	return len(h.spans) == 0
}

func (h *episodes) mergeClosest() {
	length := func(i int) time.Duration { return h.spans[i+1].end.Sub(h.spans[i].start) }
	best := 0
	for i := range len(h.spans) - 1 {
		if length(i) < length(best) {
			best = i
		}
	}
	a, b := h.spans[best], h.spans[best+1]
	h.spans = slices.Replace(h.spans, best, best+2, span{a.start, b.end, a.bad + b.bad, a.episodes + b.episodes})
}

// Tally is the evidence within one window.
type Tally struct {
	Episodes    int
	Bad, Window time.Duration
}

// tally adds up the window that ends now. It leaves out episodes that began
// within the last proving time, since they may yet be retracted.
func (h *episodes) tally(now time.Time, window, proving time.Duration) Tally {
	tally, from := Tally{Window: window}, now.Add(-window)
	for i, s := range h.spans {
		if h.open && i == len(h.spans)-1 {
			s.end, s.bad = now, now.Sub(s.start)
		}
		if !s.end.After(from) || now.Sub(s.start) < proving {
			continue
		}
		if s.start.Before(from) {
			inside := float64(s.end.Sub(from)) / float64(s.end.Sub(s.start))
			s.bad = time.Duration(float64(s.bad) * inside)
			s.episodes = min(s.episodes, 1+int(float64(s.episodes)*inside))
		}
		tally.Episodes += s.episodes
		tally.Bad += s.bad
	}
	return tally
}

// Degraded reports whether the evidence makes a node degraded.
func (t Tally) Degraded() bool {
	return t.Episodes >= fewestEpisodes && float64(t.Bad) >= degradedShare*float64(t.Window)
}

// WarrantsDrain reports whether the evidence is enough to move pods.
func (t Tally) WarrantsDrain() bool { return float64(t.Bad) >= drainShare*float64(t.Window) }

func (t Tally) String() string {
	return fmt.Sprintf("late or not Ready in %d episodes, for %v of the last %v (%.0f%%)",
		t.Episodes, t.Bad.Round(time.Second), t.Window, 100*float64(t.Bad)/float64(t.Window))
}
