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
	discard := func(journal.Transition) {}
	settings := &policy.ManagerSettings{}
	settings.GracePeriod.Duration = 50 * time.Second
	monitor := reachability.NewMonitor(settings, discard, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	meter := NewMeter(monitor, discard)
	renewals := &Renewals{}
	node := &cache.NodeInfo{
		Name:   "a",
		Object: &kube.Node{},
		Lease:  &kube.Lease{Interval: 10 * time.Second},
		Match:  policy.Match{Settings: &policy.NodeSettings{}},
	}
	renewAfter := func(silent, blind time.Duration) {
		monitor.SetTime(monitor.Now().Add(silent + blind))
		if blind > 0 {
			monitor.Stalled(monitor.Now().Add(-blind))
		}
		meter.Renewed(renewals, node)
	}

	renewAfter(0, 0)
	renewAfter(10*time.Second, 0)
	renewAfter(10*time.Second, time.Minute)
	renewAfter(25*time.Second, 0)
	renewAfter(2*time.Minute, 0)
	meter.Rebooted(renewals, node)
	renewAfter(10*time.Second, 0)
	renewAfter(11*time.Minute, 0)
	renewAfter(11*time.Minute, 0)

	got := meter.Describe(maps.All(map[*Renewals]*cache.NodeInfo{renewals: node}))[0]
	want := []records.GapCount{{Seconds: 10, Count: 3}, {Seconds: 25, Count: 1}, {Seconds: 660, Count: 2}}
	if !slices.Equal(got.Gaps, want) || got.Slowest[0].Seconds > 25 {
		t.Errorf("got %+v", got)
	}
}
