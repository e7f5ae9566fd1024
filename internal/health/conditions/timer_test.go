package conditions

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// The scenarios named condition-* and max-affected show the rules at work.

func TestATimerStartsAgainAtEachChangeOfState(t *testing.T) {
	now := reachability.Stamp{At: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	for _, test := range []struct {
		from, observed, want state
		restarts             bool
	}{
		{neverFailed, healthy, neverFailed, false},
		{neverFailed, failing, failing, true},
		{neverFailed, unknown, unknown, true},
		{failing, failing, failing, false},
		{failing, unknown, unknown, true},
		{failing, healthy, healthy, true},
		{unknown, failing, failing, true},
		{unknown, unknown, unknown, false},
		{unknown, healthy, healthy, true},
		{healthy, failing, failing, true},
		{healthy, unknown, unknown, true},
		{healthy, healthy, healthy, false},
	} {
		got := timer{state: test.from}.advance(test.observed, now)
		if got.state != test.want || (got.since == now) != test.restarts {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestThePhaseOfARule(t *testing.T) {
	rule := &policy.Rule{For: time.Hour}
	for _, test := range []struct {
		state                  state
		lasted                 time.Duration
		untainted, whenTainted Phase
	}{
		{neverFailed, 0, Clear, Clear},
		{failing, time.Hour - 1, Clear, Unresolved},
		{failing, time.Hour, Holding, Holding},
		{unknown, 2 * time.Hour, Clear, Unresolved},
		{healthy, 5*time.Minute - 1, Clear, Recovering},
		{healthy, 5 * time.Minute, Clear, Clear},
	} {
		untainted := timer{state: test.state}.phase(rule, test.lasted, false)
		whenTainted := timer{state: test.state}.phase(rule, test.lasted, true)
		if untainted != test.untainted || whenTainted != test.whenTainted {
			t.Errorf("%+v: got the phases %d and %d", test, untainted, whenTainted)
		}
	}
}
