package tune

import (
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func TestTheRecommendationAndItsReason(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		measuredFor time.Duration
		// oddGap is one gap among 5,000 of 10.2 s, and slowest is the usual gap of the slowest node.
		oddGap, slowest float64

		reason      Reason
		recommended float64
		alarmsAt20s int
	}{
		"steady": {
			measuredFor: time.Hour, oddGap: 11, slowest: 10.4,
			reason: DeadConnection, recommended: 50, alarmsAt20s: 0,
		},
		"a long hiccup": {
			measuredFor: time.Hour, oddGap: 60, slowest: 10.4,
			reason: LongestGap, recommended: 90, alarmsAt20s: 1,
		},
		"an outage": {
			measuredFor: time.Hour, oddGap: 280, slowest: 10.4,
			reason: DeadConnection, recommended: 50, alarmsAt20s: 1,
		},
		"one slow node": {
			measuredFor: time.Hour, oddGap: 30, slowest: 30,
			reason: ThreeRenewals, recommended: 91, alarmsAt20s: 1,
		},
		"only just begun": {
			measuredFor: 10 * time.Minute, oddGap: 60, slowest: 10.4,
			reason: TooFew, recommended: 0, alarmsAt20s: 1,
		},
	} {
		measured := records.Heartbeats{
			Since:   now.Add(-test.measuredFor),
			Gaps:    []records.GapCount{{Seconds: 10.2, Count: 5000}, {Seconds: test.oddGap, Count: 1}},
			Slowest: []records.NodeGap{{Seconds: test.slowest}},
		}
		got := Advise(&records.Status{Updated: now, Heartbeats: []records.Heartbeats{measured}}, now, nil).Groups[0]
		if got.Reason != test.reason || got.Recommended != test.recommended {
			t.Errorf("%s: got %v (%s), want %v (%s)", name, got.Recommended, got.Reason, test.recommended, test.reason)
		}
		if !slices.Contains(got.Candidates, Candidate{Seconds: 20, FalseAlarms: test.alarmsAt20s}) {
			t.Errorf("%s: got %v, want %d false alarms at 20 s", name, got.Candidates, test.alarmsAt20s)
		}
	}
}
