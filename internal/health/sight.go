// Package health measures how long nodes have been silent, counting only the
// time in which we could have heard them. It is handed the time and does no I/O.
package health

import "time"

// Blindness is a set of reasons for which silence proves nothing.
type Blindness uint8

// The reasons.
const (
	NoAnswers Blindness = 1 << iota
	NoWrites
	NotRunning
	NoLeases
)

func (b Blindness) String() string {
	switch {
	case b&NoAnswers != 0:
		return "the API server does not answer"
	case b&NoWrites != 0:
		return "the API server takes no writes"
	case b&NotRunning != 0:
		return "this process did not run"
	case b&NoLeases != 0:
		return "the nodes' Leases cannot be watched, listed or read"
	}
	return ""
}

// Stamp is a moment, with how much blind time had passed by then.
type Stamp struct {
	At   time.Time
	lost time.Duration
}

// Sight is a clock that stands still while we are blind.
type Sight struct {
	blind    Blindness
	since    time.Time
	lost     time.Duration
	regained time.Time
	// lasted is the length of the latest blindness.
	lasted time.Duration
}

// Blind returns the present reasons; 0 if there is none.
func (s *Sight) Blind() Blindness { return s.blind }

// BlindSince returns when the present or latest blindness began.
func (s *Sight) BlindSince() time.Time { return s.since }

// Regained returns when the latest blindness ended, and how long it lasted.
func (s *Sight) Regained() (time.Time, time.Duration) { return s.regained, s.lasted }

// Lose records a reason that has held since from.
func (s *Sight) Lose(reason Blindness, from time.Time) {
	if s.blind == 0 {
		s.since = Later(from, s.regained)
	}
	s.blind |= reason
}

// Regain withdraws a reason.
func (s *Sight) Regain(reason Blindness, now time.Time) {
	if s.blind&reason == 0 {
		return
	}
	if s.blind &^= reason; s.blind == 0 {
		s.regained, s.lasted = now, now.Sub(s.since)
		s.lost += s.lasted
	}
}

// Lost returns all blind time up to now.
func (s *Sight) Lost(now time.Time) time.Duration {
	if s.blind == 0 {
		return s.lost
	}
	return s.lost + max(now.Sub(s.since), 0)
}

// Stamp returns a mark from which Since can count.
func (s *Sight) Stamp(now time.Time) Stamp { return Stamp{At: now, lost: s.Lost(now)} }

// Since returns the time since a stamp in which we were not blind.
func (s *Sight) Since(stamp Stamp, now time.Time) time.Duration {
	return now.Sub(stamp.At) - (s.Lost(now) - stamp.lost)
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
