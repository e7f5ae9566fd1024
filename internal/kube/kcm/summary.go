package kcm

import (
	"math"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// The built-in controller's default grace period was oldGracePeriod before longerGraceSince.
const oldGracePeriod = 40 * time.Second

var longerGraceSince = version.MajorMinor(1, 32)

// Summary returns what the pods alone say of the two built-in controllers.
func (ms Instances) Summary() records.BuiltIn {
	return records.BuiltIn{
		NodeLifecycle: ms.stateOf(Instance.RunsNodeLifecycle),
		TaintEviction: ms.stateOf(Instance.Evicts),
		Timing:        ms.timing(),
	}
}

// stateOf takes a controller to be on if one pod runs it, and to be off only if every pod is known not to.
func (ms Instances) stateOf(runs func(Instance) bool) records.BuiltInController {
	if pods := ms.PodsWhere(runs); len(pods) > 0 {
		return records.BuiltInController{State: records.On, Evidence: "in " + table.Some(pods, maxExamples)}
	}
	if ms.Incomplete != nil {
		return records.BuiltInController{State: records.Unknown, Evidence: ms.Incomplete.Error()}
	}
	return records.BuiltInController{State: records.Off, Evidence: "in every " + Name}
}

// timing returns that of the first pod that runs the node lifecycle controller, or else the defaults.
func (ms Instances) timing() records.BuiltInTiming {
	for _, m := range ms.Readable {
		if m.RunsNodeLifecycle() {
			return m.timing()
		}
	}
	return defaultTiming(ms.Server)
}

func defaultTiming(v *version.Version) records.BuiltInTiming {
	timing := records.DefaultBuiltInTiming
	if v != nil && v.LessThan(longerGraceSince) {
		timing.GracePeriod.Duration = oldGracePeriod
	}
	return timing
}

func (m Instance) timing() records.BuiltInTiming {
	timing := defaultTiming(m.Version)
	timing.GracePeriod.Duration = m.duration("node-monitor-grace-period", timing.GracePeriod.Duration)
	timing.StartupGracePeriod.Duration = m.duration("node-startup-grace-period", timing.StartupGracePeriod.Duration)
	timing.EvictionRate = m.rate("node-eviction-rate", timing.EvictionRate)
	timing.SecondaryEvictionRate = m.rate("secondary-node-eviction-rate", timing.SecondaryEvictionRate)
	timing.LargeClusterSize = int(m.rate("large-cluster-size-threshold", float64(timing.LargeClusterSize)))
	timing.UnhealthyZoneThreshold = m.rate("unhealthy-zone-threshold", timing.UnhealthyZoneThreshold)
	return timing
}

// duration returns the value of a flag, or the fallback if that is missing or malformed.
func (m Instance) duration(flag string, fallback time.Duration) time.Duration {
	text, _ := m.Command.Last(flag)
	value, err := time.ParseDuration(text)
	if err != nil {
		return fallback
	}
	return value
}

// rate is duration for a number. It refuses one that is not finite, which the status record could not hold.
func (m Instance) rate(flag string, fallback float64) float64 {
	text, _ := m.Command.Last(flag)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return fallback
	}
	return value
}
