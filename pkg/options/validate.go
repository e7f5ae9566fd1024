package options

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clientelection "k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// maxDuration leaves room to add and multiply durations without overflow.
	maxDuration = 10 * 365 * 24 * time.Hour
	// maxLeaseName leaves room for the suffixes of the ConfigMaps that are named after the Lease.
	maxLeaseName = 240
)

// Validate reports the first bad value, in one line that names its flag and what the flag accepts.
func (o *Options) Validate() error {
	v := &validator{}
	o.validateClient(v)
	o.validateHealth(v)
	o.validateZones(v)
	o.validateEviction(v)
	o.validateDegradedNodes(v)
	o.validateLeaseName(v)
	o.validateElectionTimes(v)
	return v.err
}

func (o *Options) validateClient(v *validator) {
	v.oneOf("kube-api-content-type", o.ContentType, runtime.ContentTypeProtobuf, runtime.ContentTypeJSON)
	v.number("kube-api-qps", o.QPS, o.QPS > 0, "a finite number above 0")
	v.number("kube-api-burst", float64(o.Burst), o.Burst > 0, "a whole number above 0")
}

func (o *Options) validateHealth(v *validator) {
	v.positive("node-monitor-period", o.NodeMonitorPeriod)
	v.positive("node-monitor-grace-period", o.NodeMonitorGracePeriod)
	v.positive("node-startup-grace-period", o.NodeStartupGracePeriod)
}

func (o *Options) validateZones(v *validator) {
	v.rate("node-eviction-rate", o.NodeEvictionRate)
	v.rate("secondary-node-eviction-rate", o.SecondaryNodeEvictionRate)
	size := o.LargeClusterSizeThreshold
	v.number("large-cluster-size-threshold", float64(size), size >= 0, "a whole number, 0 or more")
	share := o.UnhealthyZoneThreshold
	v.number("unhealthy-zone-threshold", share, share > 0 && share <= 1, "a share above 0 and at most 1")
}

func (o *Options) validateEviction(v *validator) {
	v.notNegative("pod-eviction-timeout", o.PodEvictionTimeout)
	v.notNegative("disruption-budget-wait", o.DisruptionBudgetWait)
	share := o.MassSilenceThreshold
	v.number("mass-silence-threshold", share, share >= 0 && share <= 1, "a share from 0 (off) to 1")
	v.positive("mass-silence-hold", o.MassSilenceHold)
	v.oneOf("built-in-controller", cmp.Or(o.BuiltInController, "auto"), "auto", "on", "off")
}

func (o *Options) validateDegradedNodes(v *validator) {
	const flag = "degraded-node-action"
	v.oneOf(flag, o.DegradedNodeAction, "off", "report", "taint", "evict")
	if o.DegradedNodeAction == "evict" && !o.TaintEviction {
		v.reject(flag, o.DegradedNodeAction, "off, report or taint while --taint-eviction=false forbids removing pods")
	}
	v.positive("degraded-node-window", o.DegradedNodeWindow)
}

// validateLeaseName matters without an election too, since our ConfigMaps are named after the Lease.
func (o *Options) validateLeaseName(v *validator) {
	const nameFlag = "leader-elect-resource-name"
	name := o.LeaderElection.ResourceName
	if name == "kube-controller-manager" || name == "kube-scheduler" {
		v.reject(nameFlag, name, "a name of our own: taking that Lease would silently stop "+name)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > maxLeaseName {
		v.reject(nameFlag, name, fmt.Sprintf("a lower-case DNS name of at most %d characters", maxLeaseName))
	}
	namespace := o.LeaderElection.ResourceNamespace
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		v.reject("leader-elect-resource-namespace", namespace, "the name of a namespace")
	}
	v.oneOf("leader-elect-resource-lock", o.LeaderElection.ResourceLock, resourcelock.LeasesResourceLock)
}

func (o *Options) validateElectionTimes(v *validator) {
	leaseDuration := o.LeaderElection.LeaseDuration.Duration
	renewDeadline := o.LeaderElection.RenewDeadline.Duration
	retryPeriod := o.LeaderElection.RetryPeriod.Duration
	v.positive("leader-elect-lease-duration", leaseDuration)
	v.positive("leader-elect-renew-deadline", renewDeadline)
	v.positive("leader-elect-retry-period", retryPeriod)
	if !o.LeaderElection.LeaderElect {
		return
	}
	if leaseDuration < time.Second || leaseDuration <= renewDeadline {
		v.reject("leader-elect-lease-duration", leaseDuration.String(),
			fmt.Sprintf("1s or more, and more than --leader-elect-renew-deadline (%v)", renewDeadline))
	}
	const jitter = clientelection.JitterFactor
	if float64(renewDeadline) <= jitter*float64(retryPeriod) {
		v.reject("leader-elect-renew-deadline", renewDeadline.String(),
			fmt.Sprintf("more than %v times --leader-elect-retry-period (%v)", jitter, retryPeriod))
	}
}

// validator keeps the first bad value that it is shown.
type validator struct{ err error }

func (v *validator) reject(flag, value, accepts string) {
	if v.err == nil {
		v.err = fmt.Errorf("invalid --%s %q: want %s", flag, value, accepts)
	}
}

func (v *validator) positive(flag string, d time.Duration) {
	if d <= 0 || d > maxDuration {
		v.reject(flag, d.String(), "a duration above 0 and up to 10 years, such as 30s or 5m")
	}
}

func (v *validator) notNegative(flag string, d time.Duration) {
	if d < 0 || d > maxDuration {
		v.reject(flag, d.String(), "a duration from 0 to 10 years, such as 30s or 5m")
	}
}

func (v *validator) rate(flag string, perSecond float64) {
	v.number(flag, perSecond, perSecond >= 0, "a finite number, 0 or more")
}

// number rejects a value that is infinite or not in range. NaN is in no range.
func (v *validator) number(flag string, value float64, inRange bool, accepts string) {
	if !inRange || math.IsInf(value, 0) {
		v.reject(flag, strconv.FormatFloat(value, 'g', -1, 64), accepts)
	}
}

func (v *validator) oneOf(flag, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		v.reject(flag, value, fmt.Sprintf("one of %q", choices))
	}
}
