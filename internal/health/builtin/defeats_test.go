package builtin

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func defaultFlags() records.Settings {
	timing := records.DefaultBuiltInTiming
	return records.Settings{
		GracePeriod:            timing.GracePeriod,
		StartupGracePeriod:     timing.StartupGracePeriod,
		EvictionRate:           timing.EvictionRate,
		SecondaryEvictionRate:  timing.SecondaryEvictionRate,
		LargeClusterSize:       timing.LargeClusterSize,
		UnhealthyZoneThreshold: timing.UnhealthyZoneThreshold,
	}
}

func TestTheBuiltInControllerLacksABrakeThatComesOnEarlier(t *testing.T) {
	for threshold, want := range map[float64]bool{0.3: false, 0.55: true, 0.7: true} {
		flags := defaultFlags()
		flags.UnhealthyZoneThreshold = threshold
		if got := HasToo(records.ZoneDisruption, flags, records.DefaultBuiltInTiming); got != want {
			t.Errorf("%v: got %v", threshold, got)
		}
	}
}

func TestToTaintSoonerIsToActBeyondTheBuiltInController(t *testing.T) {
	hasty, fast := defaultFlags(), defaultFlags()
	hasty.GracePeriod.Duration = 20 * time.Second
	fast.EvictionRate = 1
	for name, test := range map[string]struct {
		flags records.Settings
		spec  api.Spec
		want  bool
	}{
		"the defaults":              {flags: defaultFlags()},
		"a shorter grace period":    {flags: hasty, want: true},
		"a higher rate":             {flags: fast, want: true},
		"a policy's shorter period": {flags: defaultFlags(), spec: api.Spec{GracePeriod: "20s"}, want: true},
		"a policy's longer period":  {flags: defaultFlags(), spec: api.Spec{GracePeriod: "2m"}},
		"a policy's higher rate":    {flags: defaultFlags(), spec: api.Spec{EvictionRate: new(1.0)}, want: true},
	} {
		got := ActsBeyond(test.flags, []records.Policy{{Spec: test.spec}}, records.DefaultBuiltInTiming)
		if got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
