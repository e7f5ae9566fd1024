// Package flagsettings turns the manager's flags into the settings of its decisions, and back.
package flagsettings

import (
	"encoding/json"
	"errors"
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
	// A read must stay fresh until the budget has allowed the few requests that rest on it.
	const requestsPerRead = 8
	s := policy.ManagerSettings{
		DryRun: o.DryRun, HasDevices: o.FenceDevices != "",
		Freshness: time.Duration(min(max(1, requestsPerRead/o.QPS), time.Hour.Seconds()) * float64(time.Second)),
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
			QPS:                    o.QPS,
			Burst:                  o.Burst,
		},
	}
	if o.LeaderElection.LeaderElect && !o.DryRun {
		s.RetryPeriod = o.LeaderElection.RetryPeriod.Duration
	}
	return s
}

var capital = regexp.MustCompile(`[A-Z]`)

// Adopt gives each flag that was not set the value that a leader has. A setting is stored under the name of its flag, in camel case.
func Adopt(flags *pflag.FlagSet, leaders records.Settings) error {
	var values map[string]json.RawMessage
	stored, err := json.Marshal(leaders)
	if err := errors.Join(err, json.Unmarshal(stored, &values)); err != nil {
		return err
	}
	for key, value := range values {
		if flag := flags.Lookup(strings.ToLower(capital.ReplaceAllString(key, "-$0"))); !flag.Changed {
			if err := flag.Value.Set(strings.Trim(string(value), `"`)); err != nil {
				return fmt.Errorf("the leader's --%s: %w", flag.Name, err)
			}
		}
	}
	return nil
}
