package options

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// longestDuration leaves room to add and multiply durations without overflow.
const longestDuration = 10 * 365 * 24 * time.Hour

// rule is one demand on one flag.
type rule struct {
	flag, value string
	holds       bool
	accepts     string
}

// Validate reports the first bad value, in one line that names its flag and
// what the flag accepts.
func (o *Options) Validate() error {
	rules := []rule{
		oneOf("kube-api-content-type", o.ContentType, runtime.ContentTypeProtobuf, runtime.ContentTypeJSON),
		number("kube-api-qps", o.QPS, o.QPS > 0, "a finite number above 0"),
		number("kube-api-burst", float64(o.Burst), o.Burst > 0, "a whole number above 0"),
		positive("node-monitor-period", o.NodeMonitorPeriod),
		positive("node-monitor-grace-period", o.NodeMonitorGracePeriod),
		positive("node-startup-grace-period", o.NodeStartupGracePeriod),
		rate("node-eviction-rate", o.NodeEvictionRate),
		rate("secondary-node-eviction-rate", o.SecondaryNodeEvictionRate),
		number("large-cluster-size-threshold", float64(o.LargeClusterSizeThreshold),
			o.LargeClusterSizeThreshold >= 0, "a whole number, 0 or more"),
		number("unhealthy-zone-threshold", o.UnhealthyZoneThreshold,
			o.UnhealthyZoneThreshold > 0 && o.UnhealthyZoneThreshold <= 1, "a share above 0 and at most 1"),
		notNegative("pod-eviction-timeout", o.PodEvictionTimeout),
		notNegative("disruption-budget-wait", o.DisruptionBudgetWait),
		number("mass-silence-threshold", o.MassSilenceThreshold,
			o.MassSilenceThreshold >= 0 && o.MassSilenceThreshold <= 1, "a share from 0 (off) to 1"),
		positive("mass-silence-hold", o.MassSilenceHold),
		oneOf("degraded-node-action", o.DegradedNodeAction, "off", "report", "taint", "evict"),
		{"degraded-node-action", o.DegradedNodeAction, o.TaintEviction || o.DegradedNodeAction != "evict",
			"off, report or taint while --taint-eviction=false forbids removing pods"},
		positive("degraded-node-window", o.DegradedNodeWindow),
	}
	for _, r := range append(rules, o.electionRules()...) {
		if !r.holds {
			return fmt.Errorf("invalid --%s %q: want %s", r.flag, r.value, r.accepts)
		}
	}
	return nil
}

func (o *Options) electionRules() []rule {
	le := o.LeaderElection
	name, lease, renew, retry := le.ResourceName, le.LeaseDuration.Duration, le.RenewDeadline.Duration, le.RetryPeriod.Duration
	// The names matter without an election too: the status and pause records share them.
	rules := []rule{
		{"leader-elect-resource-name", name, name != "kube-controller-manager" && name != "kube-scheduler",
			"a name of our own: taking that Lease would silently stop " + name},
		{"leader-elect-resource-name", name, len(validation.IsDNS1123Subdomain(name)) == 0 && len(name) <= 240,
			"a lower-case DNS name of at most 240 characters"},
		{"leader-elect-resource-namespace", le.ResourceNamespace, len(validation.IsDNS1123Label(le.ResourceNamespace)) == 0,
			"the name of a namespace"},
		oneOf("leader-elect-resource-lock", le.ResourceLock, resourcelock.LeasesResourceLock),
		positive("leader-elect-lease-duration", lease),
		positive("leader-elect-renew-deadline", renew),
		positive("leader-elect-retry-period", retry),
	}
	if !le.LeaderElect {
		return rules
	}
	return append(rules,
		rule{"leader-elect-lease-duration", lease.String(), lease >= time.Second && lease > renew,
			fmt.Sprintf("1s or more, and more than --leader-elect-renew-deadline (%v)", renew)},
		rule{"leader-elect-renew-deadline", renew.String(), float64(renew) > leaderelection.JitterFactor*float64(retry),
			fmt.Sprintf("more than %v times --leader-elect-retry-period (%v)", leaderelection.JitterFactor, retry)},
	)
}

func positive(flag string, d time.Duration) rule {
	return rule{flag, d.String(), d > 0 && d <= longestDuration, "a duration above 0 and up to 10 years, such as 30s or 5m"}
}

func notNegative(flag string, d time.Duration) rule {
	return rule{flag, d.String(), d >= 0 && d <= longestDuration, "a duration from 0 to 10 years, such as 30s or 5m"}
}

func rate(flag string, perSecond float64) rule {
	return number(flag, perSecond, perSecond >= 0, "a finite number, 0 or more")
}

func number(flag string, value float64, holds bool, accepts string) rule {
	return rule{flag, strconv.FormatFloat(value, 'g', -1, 64), holds && !math.IsInf(value, 0), accepts}
}

func oneOf(flag, value string, choices ...string) rule {
	return rule{flag, value, slices.Contains(choices, value), fmt.Sprintf("one of %q", choices)}
}
