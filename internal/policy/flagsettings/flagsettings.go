// Package flagsettings turns the manager's flags into the settings of its decisions, and back.
package flagsettings

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// Settings returns all that follows from the flags alone.
func Settings(o *options.Options) policy.ManagerSettings {
	duration := func(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }
	s := policy.ManagerSettings{
		DryRun:     o.DryRun,
		HasDevices: o.FenceDevices != "",
		Freshness:  freshness(o.QPS),
		Settings: records.Settings{
			MonitorPeriod:          duration(o.NodeMonitorPeriod),
			GracePeriod:            duration(o.NodeMonitorGracePeriod),
			StartupGracePeriod:     duration(o.NodeStartupGracePeriod),
			EvictionRate:           o.NodeEvictionRate,
			SecondaryEvictionRate:  o.SecondaryNodeEvictionRate,
			LargeClusterSize:       o.LargeClusterSizeThreshold,
			UnhealthyZoneThreshold: o.UnhealthyZoneThreshold,
			TaintEviction:          o.TaintEviction,
			PodEvictionTimeout:     duration(o.PodEvictionTimeout),
			DisruptionBudgetWait:   duration(o.DisruptionBudgetWait),
			MassSilenceThreshold:   o.MassSilenceThreshold,
			MassSilenceHold:        duration(o.MassSilenceHold),
			DegradedNodeAction:     o.DegradedNodeAction,
			DegradedNodeWindow:     duration(o.DegradedNodeWindow),
			BuiltInController:      o.BuiltInController,
			QPS:                    o.QPS,
			Burst:                  o.Burst,
		},
	}
	if o.LeaderElection.LeaderElect && !o.DryRun {
		s.RetryPeriod = o.LeaderElection.RetryPeriod.Duration
	}
	return s
}

// freshness keeps a read fresh until the rate limit has allowed the few requests that rest on it.
func freshness(qps float64) time.Duration {
	const requestsPerRead = 8
	seconds := min(max(requestsPerRead/qps, 1), time.Hour.Seconds())
	return time.Duration(seconds * float64(time.Second))
}

// Adopt gives each flag that was not set the value that a leader has.
func Adopt(flags *pflag.FlagSet, leaders records.Settings) error {
	stored, err := json.Marshal(leaders)
	if err != nil {
		return err
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(stored, &values); err != nil {
		return err
	}
	for key, value := range values {
		flag := flags.Lookup(flagName(key))
		if flag.Changed {
			continue
		}
		if err := flag.Value.Set(strings.Trim(string(value), `"`)); err != nil {
			return fmt.Errorf("the leader's --%s: %w", flag.Name, err)
		}
	}
	return nil
}

var capital = regexp.MustCompile(`[A-Z]`)

// flagName returns the flag of a stored setting, whose key is that flag's name in camel case.
func flagName(key string) string { return strings.ToLower(capital.ReplaceAllString(key, "-$0")) }
