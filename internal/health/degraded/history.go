package degraded

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A node is degraded with at least fewestEpisodes that take up degradedShare of the window.
	fewestEpisodes = 3
	degradedShare  = 0.10
	// drainShare is the share of the window from which a degraded node is worth draining.
	drainShare = 0.25
	// mostSpans bounds the memory of a node that flaps without end.
	mostSpans = 64
)

// span is the counted part of an episode, or of several that were merged to save memory.
type span struct {
	start    time.Time
	end      time.Time
	bad      time.Duration
	episodes int
}

// after returns the part of a span that lies after a moment. It takes merged episodes to be evenly spread.
func (s span) after(from time.Time) span {
	if !s.start.Before(from) {
		return s
	}
	share := float64(s.end.Sub(from)) / float64(s.end.Sub(s.start))
	return span{
		start:    from,
		end:      s.end,
		bad:      time.Duration(float64(s.bad) * share),
		episodes: min(s.episodes, 1+int(float64(s.episodes)*share)),
	}
}

func (s span) endedAt(end time.Time) span {
	s.end = end
	s.bad = end.Sub(s.start)
	return s
}

// history is the bad time that counts against one node, oldest first. The zero value is empty.
type history struct {
	spans []span
	// open says that the last span has not ended.
	open bool
}

// begin opens a span. If it continues an episode that the history has already, it adds time but no episode.
func (h *history) begin(now time.Time, continues bool) {
	if h.open {
		return
	}
	if len(h.spans) == mostSpans {
		h.mergeClosest()
	}
	next := span{start: now, end: now}
	if !continues {
		next.episodes = 1
	}
	h.spans = append(h.spans, next)
	h.open = true
}

// end closes the open span, if there is one.
func (h *history) end(now time.Time) {
	if !h.open {
		return
	}
	last := len(h.spans) - 1
	h.spans[last] = h.spans[last].endedAt(now)
	h.open = false
}

// retract drops the spans that began since a moment, and ends an older open one there.
func (h *history) retract(since time.Time) {
	for len(h.spans) > 0 {
		last := len(h.spans) - 1
		if h.spans[last].start.Before(since) {
			break
		}
		h.spans = h.spans[:last]
		h.open = false
	}
	h.end(since)
}

func (h *history) isOpen(index int) bool { return h.open && index == len(h.spans)-1 }

// forget drops the spans that ended before a moment.
func (h *history) forget(before time.Time) {
	for len(h.spans) > 0 && !h.isOpen(0) && h.spans[0].end.Before(before) {
		h.spans = slices.Delete(h.spans, 0, 1)
	}
}

// mergeClosest joins the two neighbours that make the shortest span.
func (h *history) mergeClosest() {
	mergedLength := func(i int) time.Duration { return h.spans[i+1].end.Sub(h.spans[i].start) }
	best := 0
	for i := range len(h.spans) - 1 {
		if mergedLength(i) < mergedLength(best) {
			best = i
		}
	}
	first := h.spans[best]
	second := h.spans[best+1]
	h.spans = slices.Replace(h.spans, best, best+2, span{
		start:    first.start,
		end:      second.end,
		bad:      first.bad + second.bad,
		episodes: first.episodes + second.episodes,
	})
}

// tally adds up the window that ends now. It leaves out spans younger than minAge, which may yet be retracted.
func (h *history) tally(now time.Time, window, minAge time.Duration) Tally {
	tally := Tally{Window: window}
	windowStart := now.Add(-window)
	for i, s := range h.spans {
		if h.isOpen(i) {
			s = s.endedAt(now)
		}
		if !s.end.After(windowStart) || now.Sub(s.start) < minAge {
			continue
		}
		inWindow := s.after(windowStart)
		tally.Episodes += inWindow.episodes
		tally.Bad += inWindow.bad
	}
	return tally
}

// Tally is a node's bad time within one window.
type Tally struct {
	Episodes int
	Bad      time.Duration
	Window   time.Duration
}

// Degraded reports whether the bad time makes a node degraded.
func (t Tally) Degraded() bool {
	return t.Episodes >= fewestEpisodes && float64(t.Bad) >= degradedShare*float64(t.Window)
}

// WarrantsDrain reports whether the bad time is enough to move pods.
func (t Tally) WarrantsDrain() bool { return float64(t.Bad) >= drainShare*float64(t.Window) }

// String describes the Tally to an operator.
func (t Tally) String() string {
	return fmt.Sprintf("late or not Ready %d times, for %v of the last %v (%.0f%%)",
		t.Episodes, t.Bad.Round(time.Second), t.Window, 100*float64(t.Bad)/float64(t.Window))
}
