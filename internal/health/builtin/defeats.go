package builtin

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

// Eviction is how the built-in taint eviction reads a pod's tolerations, which is as they are written.
var Eviction = eviction.Policy{DefaultTimeout: eviction.AdmissionTimeout}

// HasToo reports whether the built-in controller has a hold like ours, which is so only of the zones' brakes.
// Its brake on one zone counts only if it comes on as early as ours, and is as hard.
func HasToo(cause records.Cause, flags records.Settings, timing records.BuiltInTiming) bool {
	if cause == records.ZoneDisruption {
		return len(namesOf(harderBrakes(flags, timing)...)) == 0
	}
	return cause == records.FullDisruption
}

// harderBrakes says of each flag for the zones' brakes whether it brakes earlier or harder than in a timing.
func harderBrakes(flags records.Settings, timing records.BuiltInTiming) []setting {
	return []setting{
		{"--unhealthy-zone-threshold", flags.UnhealthyZoneThreshold < timing.UnhealthyZoneThreshold},
		{"--secondary-node-eviction-rate", flags.SecondaryEvictionRate < timing.SecondaryEvictionRate},
		{"--large-cluster-size-threshold", flags.LargeClusterSize > timing.LargeClusterSize},
	}
}

// Defeats names the settings that each built-in controller would defeat if it ran. Those are the ones that ask for
// more patience than it has. Whatever makes us act sooner, or do more, works beside it.
type Defeats struct {
	ByNodeLifecycle, ByTaintEviction []string
}

// Under splits the settings into those that a verdict shows to be defeated, and those that it leaves in doubt.
func (d Defeats) Under(verdict records.BuiltIn) (defeated, inDoubt []string) {
	sort := func(controller records.BuiltInController, settings []string) {
		if controller.On() {
			defeated = append(defeated, settings...)
		} else if !controller.Off() {
			inDoubt = append(inDoubt, settings...)
		}
	}
	sort(verdict.NodeLifecycle, d.ByNodeLifecycle)
	sort(verdict.TaintEviction, d.ByTaintEviction)
	return defeated, inDoubt
}

// PolicyDefeats looks at the fields that a policy sets.
func PolicyDefeats(spec *api.Spec, timing records.BuiltInTiming) Defeats {
	timeout := lengthOf(api.Duration(spec.PodEvictionTimeout))
	return Defeats{
		ByNodeLifecycle: namesOf(
			setting{"gracePeriod", lengthOf(spec.GracePeriod) > timing.GracePeriod.Duration},
			setting{"startupGracePeriod", lengthOf(spec.StartupGracePeriod) > timing.StartupGracePeriod.Duration},
			setting{"evictionRate", spec.EvictionRate != nil && *spec.EvictionRate < timing.EvictionRate},
			setting{"keepPodsReady", spec.KeepPodsReady},
			setting{"kubeletAnswersHold", lengthOf(spec.KubeletAnswersHold) > 0},
		),
		ByTaintEviction: namesOf(
			setting{"podEvictionTimeout", spec.PodEvictionTimeout == api.Never || timeout > Eviction.DefaultTimeout},
			setting{"disruptionBudgetWait", lengthOf(spec.DisruptionBudgetWait) > 0},
		),
	}
}

// FlagDefeats looks at the manager's flags. One that has its default asks for nothing, and so is never defeated.
func FlagDefeats(flags records.Settings, timing records.BuiltInTiming) Defeats {
	defaults := records.DefaultBuiltInTiming
	grace := max(timing.GracePeriod.Duration, defaults.GracePeriod.Duration)
	startupGrace := max(timing.StartupGracePeriod.Duration, defaults.StartupGracePeriod.Duration)
	massSilence := setting{"--mass-silence-threshold", flags.MassSilenceThreshold > 0}
	brakes := harderBrakes(flags, records.BuiltInTiming{
		UnhealthyZoneThreshold: min(timing.UnhealthyZoneThreshold, defaults.UnhealthyZoneThreshold),
		SecondaryEvictionRate:  min(timing.SecondaryEvictionRate, defaults.SecondaryEvictionRate),
		LargeClusterSize:       max(timing.LargeClusterSize, defaults.LargeClusterSize),
	})
	return Defeats{
		ByNodeLifecycle: append(namesOf(
			setting{"--node-monitor-grace-period", flags.GracePeriod.Duration > grace},
			setting{"--node-startup-grace-period", flags.StartupGracePeriod.Duration > startupGrace},
			setting{"--node-eviction-rate", flags.EvictionRate < min(timing.EvictionRate, defaults.EvictionRate)},
			massSilence,
		), namesOf(brakes...)...),
		ByTaintEviction: namesOf(
			setting{"--pod-eviction-timeout", flags.PodEvictionTimeout.Duration > Eviction.DefaultTimeout},
			massSilence,
			setting{"--disruption-budget-wait", flags.DisruptionBudgetWait.Duration > 0},
		),
	}
}

// ActsBeyond reports whether these settings have us remove pods or switch machines where the built-in controllers
// would not, or not yet. Only then does a pause hold anything while both of them run.
func ActsBeyond(flags records.Settings, policies []records.Policy, timing records.BuiltInTiming) bool {
	evictsSooner := flags.TaintEviction && flags.PodEvictionTimeout.Duration < Eviction.DefaultTimeout
	if evictsSooner || taintsSooner(flags, timing) || flags.DegradedNodeAction == "evict" {
		return true
	}
	return slices.ContainsFunc(policies, func(p records.Policy) bool {
		return policyActsBeyond(&p.Spec) || policyTaintsSooner(&p.Spec, timing)
	})
}

func taintsSooner(flags records.Settings, timing records.BuiltInTiming) bool {
	return flags.GracePeriod.Duration < timing.GracePeriod.Duration ||
		flags.StartupGracePeriod.Duration < timing.StartupGracePeriod.Duration ||
		flags.EvictionRate > timing.EvictionRate ||
		flags.SecondaryEvictionRate > timing.SecondaryEvictionRate ||
		flags.UnhealthyZoneThreshold > timing.UnhealthyZoneThreshold ||
		flags.LargeClusterSize < timing.LargeClusterSize
}

func policyTaintsSooner(spec *api.Spec, timing records.BuiltInTiming) bool {
	return spec.GracePeriod != "" && lengthOf(spec.GracePeriod) < timing.GracePeriod.Duration ||
		spec.StartupGracePeriod != "" && lengthOf(spec.StartupGracePeriod) < timing.StartupGracePeriod.Duration ||
		spec.EvictionRate != nil && *spec.EvictionRate > timing.EvictionRate
}

func policyActsBeyond(spec *api.Spec) bool {
	hasTimeout := spec.PodEvictionTimeout != "" && spec.PodEvictionTimeout != api.Never
	evictsSooner := hasTimeout && lengthOf(api.Duration(spec.PodEvictionTimeout)) < Eviction.DefaultTimeout
	doesMoreThanTaint := func(rule api.ConditionRule) bool { return rule.Action != api.NoSchedule }
	drains := spec.DegradedAction == api.DegradedEvict || slices.ContainsFunc(spec.Conditions, doesMoreThanTaint)
	return evictsSooner || drains || spec.Fencing != nil || spec.Repair != nil
}

type setting struct {
	name     string
	defeated bool
}

func namesOf(settings ...setting) []string {
	var names []string
	for _, s := range settings {
		if s.defeated {
			names = append(names, s.name)
		}
	}
	return names
}

// lengthOf returns 0 for a field that is left out or malformed.
func lengthOf(text api.Duration) time.Duration {
	length, _ := time.ParseDuration(string(text))
	return length
}
