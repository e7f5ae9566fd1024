package hold

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// silencePhase is how far a mass silence has got. "Many" is the share of silent nodes at or over the threshold.
//
//	calm     many              holding
//	holding  few               ending
//	holding  limit over, many  timedOut
//	holding  limit over, few   calm
//	ending   many              holding
//	ending   time over         calm
//	timedOut few               calm
type silencePhase string

const (
	// calm is the usual phase: few nodes are silent.
	calm silencePhase = ""
	// holding is the hold proper.
	holding silencePhase = "holding"
	// ending still holds, because kubelets do not all return at once, and the last are as alive as the first.
	ending silencePhase = "ending"
	// timedOut holds nothing, although many nodes are silent: after so long, the outage is taken to be real.
	timedOut silencePhase = "timed out"
)

// silenceState is the state of the mass silence hold. The zero value is calm.
type silenceState struct {
	phase silencePhase
	// since is when the phase holding began. It is zero in the others.
	since time.Time
	// until is when the phase holding or ending is over at the latest.
	until time.Time
	// backlogStarts is when the evictions that came due in the hold may start. It is zero while holding.
	backlogStarts time.Time
}

// silenceClock is the time, and the durations that the transitions count with.
type silenceClock struct {
	now time.Time
	// limit is the longest that a hold lasts.
	limit time.Duration
	// timeToReturn is how long the last kubelets get to follow the first.
	timeToReturn time.Duration
}

// on reports whether work is held.
func (s silenceState) on() bool { return s.phase == holding || s.phase == ending }

// next returns the state that follows, given whether many nodes are silent.
func (s silenceState) next(clock silenceClock, manySilent bool) silenceState {
	switch s.phase {
	case holding:
		return s.afterHolding(clock, manySilent)
	case ending:
		return s.afterEnding(clock, manySilent)
	case timedOut:
		return s.afterTimedOut(manySilent)
	default:
		return s.afterCalm(clock, manySilent)
	}
}

func holdingSince(since time.Time, clock silenceClock) silenceState {
	return silenceState{phase: holding, since: since, until: since.Add(clock.limit)}
}

func (s silenceState) afterCalm(clock silenceClock, manySilent bool) silenceState {
	if manySilent {
		return holdingSince(clock.now, clock)
	}
	return s
}

func (s silenceState) afterHolding(clock silenceClock, manySilent bool) silenceState {
	left := s.until.Sub(clock.now)
	switch {
	case left > 0 && manySilent:
		return s
	case left > 0:
		return silenceState{
			phase:         ending,
			until:         clock.now.Add(min(clock.timeToReturn, left)),
			backlogStarts: clock.now.Add(clock.timeToReturn),
		}
	case manySilent:
		return silenceState{phase: timedOut, backlogStarts: clock.now.Add(clock.timeToReturn)}
	default:
		return silenceState{phase: calm, backlogStarts: s.until.Add(clock.timeToReturn)}
	}
}

func (s silenceState) afterEnding(clock silenceClock, manySilent bool) silenceState {
	if manySilent {
		return holdingSince(clock.now, clock)
	}
	if clock.now.Before(s.until) {
		return s
	}
	return silenceState{phase: calm, backlogStarts: s.backlogStarts}
}

func (s silenceState) afterTimedOut(manySilent bool) silenceState {
	if manySilent {
		return s
	}
	return silenceState{phase: calm, backlogStarts: s.backlogStarts}
}

// inherit returns the state after reading the previous leader's hold, which has no Since in the phase ending.
func (s silenceState) inherit(clock silenceClock, recorded records.Hold) silenceState {
	if s.phase == timedOut {
		return s
	}
	if recorded.Since.IsZero() {
		return s.inheritEnding(clock, recorded.Until)
	}
	// The earlier start counts, so that a failover does not make the hold last longer.
	ownStart := clock.now
	if s.phase == holding {
		ownStart = s.since
	}
	age := clock.now.Sub(recorded.Since)
	if age >= clock.limit || !recorded.Since.Before(ownStart) {
		return s
	}
	// Subtracting the age puts the start on our monotonic clock.
	return holdingSince(clock.now.Add(-age), clock)
}

func (s silenceState) inheritEnding(clock silenceClock, recordedUntil time.Time) silenceState {
	if s.phase == holding || !recordedUntil.After(kube.Later(clock.now, s.until)) {
		return s
	}
	until := clock.now.Add(min(recordedUntil.Sub(clock.now), clock.timeToReturn))
	return silenceState{phase: ending, until: until, backlogStarts: until}
}
