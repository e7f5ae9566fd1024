package fencing

import (
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func TestThePowerOffMovesFromStageToStage(t *testing.T) {
	type facts = powerOffFacts
	for _, test := range []struct {
		name  string
		from  records.PowerOffStage
		facts facts
		want  records.PowerOffStage
	}{
		{"an intent waits for an Off", records.Intended, facts{mayHaveSent: true}, records.Intended},
		{"an Off after our request is ours", records.Intended,
			facts{mayHaveSent: true, off: true, offInTime: true}, records.Proved},
		{"an Off before our request is not", records.Intended, facts{off: true, offInTime: true}, none},
		{"a heartbeat ends an unsent intent", records.Intended, facts{calledOff: true}, none},
		{"a sent request may still land", records.Intended,
			facts{mayHaveSent: true, calledOff: true}, records.Unproved},
		{"an intent expires", records.Intended, facts{mayHaveSent: true, expired: true}, records.Unproved},
		{"a machine that stayed on is done", records.Intended,
			facts{mayHaveSent: true, expired: true, settled: true}, none},
		{"a request that lands late is ours", records.Unproved, facts{off: true, offInTime: true}, records.Proved},
		{"a much later Off is not", records.Unproved, facts{expired: true, off: true}, none},
		{"a dark device settles nothing", records.Unproved, facts{expired: true}, records.Unproved},
		{"a machine stays off", records.Proved, facts{off: true, expired: true}, records.Proved},
		{"a machine gets its power back", records.Proved, facts{running: true}, records.Restarted},
		{"a booting machine is still out", records.Restarted, facts{running: true}, records.Restarted},
		{"a Ready node is back", records.Restarted, facts{running: true, ready: true}, none},
	} {
		if got := test.facts.nextStage(test.from); got != test.want {
			t.Errorf("%s: got the stage %q, want %q", test.name, got, test.want)
		}
	}
}
