package tune

import (
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func TestTheRecommendationAndItsReason(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		span           time.Duration
		odd, slowest   float64
		reason         Reason
		want           float64
		alarmsAtTwenty int
	}{
		"steady":          {time.Hour, 11, 10.4, DeadConnection, 50, 0},
		"a long hiccup":   {time.Hour, 60, 10.4, LongestGap, 90, 1},
		"an outage":       {time.Hour, 280, 10.4, DeadConnection, 50, 1},
		"one slow node":   {time.Hour, 30, 30, ThreeRenewals, 91, 1},
		"only just begun": {10 * time.Minute, 60, 10.4, TooFew, 0, 1},
	} {
		g := Advise(&records.Status{Updated: now, Heartbeats: []records.Heartbeats{{
			Since: now.Add(-c.span), Gaps: []records.GapCount{{Seconds: 10.2, Count: 5000}, {Seconds: c.odd, Count: 1}}, Slowest: []records.NodeGap{{Seconds: c.slowest}},
		}}}, now, nil).Groups[0]
		if g.Reason != c.reason || g.Recommended != c.want || !slices.Contains(g.Candidates, Candidate{20, c.alarmsAtTwenty}) {
			t.Errorf("%s: got %+v", name, g)
		}
	}
}
