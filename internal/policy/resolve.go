package policy

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

// The defaults of the fields that have no flag.
const (
	defaultMaxAffected       = "20%"
	defaultMaxAtOnce         = 1
	defaultMaintenanceGrace  = 30 * time.Minute
	defaultMaxSilentTogether = 2
)

var defaultFencing = fencingOf(&api.Fencing{})

// longestMistake bounds the text of a mistake, which may quote a value of any length.
const longestMistake = 500

var (
	degradedActionsOfFlag = map[string]DegradedAction{"off": None, "report": Report, "taint": Taint, "evict": Evict}

	degradedActionsOfPolicies = map[api.DegradedAction]DegradedAction{
		api.DegradedNone:   None,
		api.DegradedReport: Report,
		api.DegradedTaint:  Taint,
		api.DegradedEvict:  Evict,
	}
)

// fromFlags returns the settings of a node without a policy.
func fromFlags(flags records.Settings) *NodeSettings {
	return &NodeSettings{
		GracePeriod:        flags.GracePeriod.Duration,
		StartupGracePeriod: flags.StartupGracePeriod.Duration,
		Eviction:           eviction.Policy{DefaultTimeout: flags.PodEvictionTimeout.Duration},
		BudgetWait:         flags.DisruptionBudgetWait.Duration,
		Degraded:           degradedActionsOfFlag[flags.DegradedNodeAction],
		MaxAffected:        intstr.FromString(defaultMaxAffected),
	}
}

// fromPolicy lays a policy over the flags. It takes nothing from an invalid policy, whose rules and fencing might
// reach nodes that they were not meant for.
func fromPolicy(flags records.Settings, p records.Policy) *NodeSettings {
	n := fromFlags(flags)
	n.Policy = p.Name
	if err := Validate(p.Spec); err != nil {
		n.Invalid = fmt.Sprintf("%.*v", longestMistake, err)
		return n
	}

	spec := p.Spec
	n.GracePeriod = durationOr(spec.GracePeriod, n.GracePeriod)
	n.StartupGracePeriod = durationOr(spec.StartupGracePeriod, n.StartupGracePeriod)
	n.BudgetWait = durationOr(spec.DisruptionBudgetWait, n.BudgetWait)
	n.KubeletAnswersHold = durationOr(spec.KubeletAnswersHold, 0)
	n.EvictionRate = spec.EvictionRate
	n.KeepPodsReady = spec.KeepPodsReady
	n.ExcludeDisruption = spec.ExcludeDisruption
	n.MaxAffected = ptr.Deref(spec.MaxAffected, n.MaxAffected)
	n.Fencing = fencingOf(spec.Fencing)
	n.Repair = repairOf(spec.Repair)
	if spec.PodEvictionTimeout != "" {
		n.Eviction = eviction.Policy{DefaultTimeout: timeoutOf(spec.PodEvictionTimeout), Origin: "policy " + p.Name}
	}
	if spec.DegradedAction != "" {
		n.Degraded = degradedActionsOfPolicies[spec.DegradedAction]
	}
	if !flags.TaintEviction {
		n.Degraded = min(n.Degraded, Taint)
	}
	for _, rule := range spec.Conditions {
		n.Rules = append(n.Rules, Rule{
			Condition: kube.Condition{Type: v1.NodeConditionType(rule.Type), Status: rule.Status},
			For:       durationOr(rule.For, 0),
			Drain:     rule.Action == api.Drain && flags.TaintEviction,
			Fence:     rule.Action == api.Fence,
			Repair:    rule.Action == api.StartRepair,
		})
	}
	return n
}

func fencingOf(spec *api.Fencing) *Fencing {
	if spec == nil {
		return nil
	}
	return &Fencing{
		PowerOff:          spec.Mode == api.PowerOff,
		PowerOn:           spec.PowerOn,
		After:             durationOr(spec.After, 0),
		MaxAtOnce:         int(ptr.Deref(spec.MaxAtOnce, defaultMaxAtOnce)),
		MaintenanceGrace:  durationOr(spec.MaintenanceGrace, defaultMaintenanceGrace),
		MaxSilentTogether: int(ptr.Deref(spec.MaxSilentTogether, defaultMaxSilentTogether)),
		Watchdog:          watchdogOf(spec.Watchdog),
		ControlPlane:      spec.ControlPlane,
	}
}

func timeoutOf(timeout api.Timeout) time.Duration {
	if timeout == api.Never {
		return eviction.Forever
	}
	return durationOr(api.Duration(timeout), 0)
}

// durationOr returns the value of a validated field, or the fallback if the field is left out.
func durationOr(text api.Duration, fallback time.Duration) time.Duration {
	if text == "" {
		return fallback
	}
	value, _ := time.ParseDuration(string(text))
	return value
}
