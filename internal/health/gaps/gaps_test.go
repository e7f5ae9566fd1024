package gaps

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

func TestBlindTimeAndRebootsAreNoGaps(t *testing.T) {
	now, discard := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), func(journal.Transition) {}
	settings := &policy.ManagerSettings{}
	settings.GracePeriod.Duration = 50 * time.Second
	s := reachability.NewMonitor(settings, discard, now)
	m, n := NewMeter(s, discard), &Renewals{}
	item := &cache.NodeInfo{Name: "a", Object: &kube.Node{}, Lease: &kube.Lease{Interval: 10 * time.Second}, Match: policy.Match{Settings: &policy.NodeSettings{}}}
	renewAfter := func(sighted, blind time.Duration) {
		if s.SetTime(s.Now().Add(sighted + blind)); blind > 0 {
			s.Stalled(s.Now().Add(-blind))
		}
		m.Renewed(n, item)
	}
	renewAfter(0, 0)
	renewAfter(10*time.Second, 0)
	renewAfter(10*time.Second, time.Minute)
	renewAfter(25*time.Second, 0)
	renewAfter(2*time.Minute, 0)
	m.Rebooted(n, item)
	renewAfter(10*time.Second, 0)
	renewAfter(11*time.Minute, 0)
	renewAfter(11*time.Minute, 0)
	got := m.Describe(maps.All(map[*Renewals]*cache.NodeInfo{n: item}))[0]
	if want := []records.GapCount{{Seconds: 10, Count: 3}, {Seconds: 25, Count: 1}, {Seconds: 660, Count: 2}}; !slices.Equal(got.Gaps, want) || got.Slowest[0].Seconds > 25 {
		t.Errorf("got %+v", got)
	}
}
