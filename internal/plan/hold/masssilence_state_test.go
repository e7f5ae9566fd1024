package hold

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// at returns the time so many seconds after the start.
func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// clockAt has a limit of 600 s, and 20 s for the last kubelets to return.
func clockAt(seconds int) silenceClock {
	return silenceClock{now: at(seconds), limit: 600 * time.Second, timeToReturn: 20 * time.Second}
}

func holdingFrom(since int) silenceState {
	return silenceState{phase: holding, since: at(since), until: at(since + 600)}
}

func endingAt(until, backlogStarts int) silenceState {
	return silenceState{phase: ending, until: at(until), backlogStarts: at(backlogStarts)}
}

func overIn(phase silencePhase, backlogStarts int) silenceState {
	return silenceState{phase: phase, backlogStarts: at(backlogStarts)}
}

func TestMassSilenceTransitions(t *testing.T) {
	const many, few = true, false
	tests := map[string]struct {
		from   silenceState
		now    int
		silent bool
		want   silenceState
	}{
		"few start nothing":     {now: 10, silent: few},
		"many start the hold":   {now: 10, silent: many, want: holdingFrom(10)},
		"the hold goes on":      {from: holdingFrom(0), now: 599, silent: many, want: holdingFrom(0)},
		"the last get time":     {from: holdingFrom(0), now: 100, silent: few, want: endingAt(120, 120)},
		"never past the limit":  {from: holdingFrom(0), now: 590, silent: few, want: endingAt(600, 610)},
		"many at the limit":     {from: holdingFrom(0), now: 600, silent: many, want: overIn(timedOut, 620)},
		"few at the limit":      {from: holdingFrom(0), now: 601, silent: few, want: overIn(calm, 620)},
		"ending lasts its time": {from: endingAt(120, 120), now: 119, silent: few, want: endingAt(120, 120)},
		"ending is over":        {from: endingAt(120, 120), now: 120, silent: few, want: overIn(calm, 120)},
		"a relapse starts anew": {from: endingAt(120, 120), now: 110, silent: many, want: holdingFrom(110)},
		"one hold an outage":    {from: overIn(timedOut, 620), now: 900, silent: many, want: overIn(timedOut, 620)},
		"the outage is over":    {from: overIn(timedOut, 620), now: 900, silent: few, want: overIn(calm, 620)},
	}
	for name, test := range tests {
		if got := test.from.next(clockAt(test.now), test.silent); got != test.want {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, test.want)
		}
	}
}

func TestMassSilenceFromThePreviousLeader(t *testing.T) {
	const now = 1000
	since := func(seconds int) records.Hold { return records.Hold{Since: at(seconds), Until: at(seconds + 600)} }
	until := func(seconds int) records.Hold { return records.Hold{Until: at(seconds)} }
	tests := map[string]struct {
		own      silenceState
		recorded records.Hold
		want     silenceState
	}{
		"a hold goes on":            {recorded: since(900), want: holdingFrom(900)},
		"an old hold is over":       {recorded: since(400)},
		"a future start is ignored": {recorded: since(1100)},
		"its earlier start counts":  {own: holdingFrom(950), recorded: since(900), want: holdingFrom(900)},
		"our earlier start counts":  {own: holdingFrom(800), recorded: since(900), want: holdingFrom(800)},
		"an ending goes on":         {recorded: until(1010), want: endingAt(1010, 1010)},
		"a far end is cut short":    {recorded: until(5000), want: endingAt(1020, 1020)},
		"a past ending is over":     {recorded: until(990)},
		"our later ending counts":   {own: endingAt(1015, 1015), recorded: until(1010), want: endingAt(1015, 1015)},
		"our hold beats an ending":  {own: holdingFrom(950), recorded: until(1010), want: holdingFrom(950)},
		"timed out stays so":        {own: overIn(timedOut, 990), recorded: since(900), want: overIn(timedOut, 990)},
	}
	for name, test := range tests {
		if got := test.own.inherit(clockAt(now), test.recorded); got != test.want {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, test.want)
		}
	}
}
