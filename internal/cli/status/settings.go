package status

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Setting is one value that applies to a node, under the name of a policy's field.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Origin is "policy NAME", a flag such as "--node-eviction-rate", or "default".
	Origin string `json:"origin"`
}

// settingsOf looks a node up as the leader does.
func (r *Report) settingsOf(node *kube.Node) policy.Match { return r.policySet().For(node) }

func (r *Report) policySet() *policy.Set {
	flags := r.Settings
	if flags == (records.Settings{}) {
		// No leader has recorded its flags, so the pods' tolerations count as they are written.
		flags.PodEvictionTimeout.Duration = eviction.AdmissionTimeout
	}
	policies := policy.NewSet(flags)
	policies.SetPolicies(r.Policies)
	policies.SetPauses(r.ScopedPauses)
	return policies
}

// specOf returns the spec that some settings come from; an empty one if they all come from the flags.
func (r *Report) specOf(settings *policy.NodeSettings) api.Spec {
	for _, p := range r.Policies {
		if p.Name == settings.Policy && settings.Invalid == "" {
			return p.Spec
		}
	}
	return api.Spec{}
}

// describeSettings lists a node's settings, each with its origin.
func (r *Report) describeSettings(s *policy.NodeSettings) []Setting {
	const byDefault = "default"
	spec := r.specOf(s)
	byPolicy := "policy " + s.Policy
	origin := func(inPolicy bool, otherwise string) string {
		if inPolicy {
			return byPolicy
		}
		return otherwise
	}
	var all []Setting
	add := func(name string, value any, origin string) {
		all = append(all, Setting{Name: name, Value: fmt.Sprint(value), Origin: origin})
	}

	timeout := s.Eviction.DefaultTimeout.String()
	if spec.PodEvictionTimeout == api.Never {
		timeout = string(api.Never)
	}
	add("gracePeriod", s.GracePeriod, origin(spec.GracePeriod != "", "--node-monitor-grace-period"))
	add("startupGracePeriod", s.StartupGracePeriod,
		origin(spec.StartupGracePeriod != "", "--node-startup-grace-period"))
	add("podEvictionTimeout", timeout, origin(spec.PodEvictionTimeout != "", "--pod-eviction-timeout"))
	rate := ptr.Deref(s.EvictionRate, r.Settings.EvictionRate)
	add("evictionRate", rate, origin(s.EvictionRate != nil, "--node-eviction-rate"))
	add("disruptionBudgetWait", s.BudgetWait, origin(spec.DisruptionBudgetWait != "", "--disruption-budget-wait"))
	add("degradedAction", s.Degraded, origin(spec.DegradedAction != "", "--degraded-node-action"))
	add("keepPodsReady", s.KeepPodsReady, origin(s.KeepPodsReady, byDefault))
	add("excludeDisruption", s.ExcludeDisruption, origin(s.ExcludeDisruption, byDefault))
	add("kubeletAnswersHold", s.KubeletAnswersHold, origin(spec.KubeletAnswersHold != "", byDefault))
	add("maxAffected", s.MaxAffected.String(), origin(spec.MaxAffected != nil, byDefault))
	if f := s.Fencing; f != nil {
		add("fencing", describeFencingSettings(f), byPolicy)
		add("fencing.maintenanceGrace", f.MaintenanceGrace, origin(spec.Fencing.MaintenanceGrace != "", byDefault))
		add("fencing.maxSilentTogether", f.MaxSilentTogether, origin(spec.Fencing.MaxSilentTogether != nil, byDefault))
		add("fencing.controlPlane", f.ControlPlane, origin(f.ControlPlane, byDefault))
	}
	if w := s.Watchdog(); w != nil {
		add("fencing.watchdog.resetAfter", w.ResetAfter, origin(spec.Fencing.Watchdog.ResetAfter != "", byDefault))
		add("fencing.watchdog.accept", w.Accept, origin(spec.Fencing.Watchdog.Accept != "", byDefault))
	}
	if repair := s.Repair; repair != nil {
		if repair.NotReadyFor > 0 {
			add("repair.notReadyFor", repair.NotReadyFor, byPolicy)
		}
		add("repair.drainTimeout", repair.DrainTimeout, origin(spec.Repair.DrainTimeout != "", byDefault))
		add("repair.healthyFor", repair.HealthyFor, origin(spec.Repair.HealthyFor != "", byDefault))
		for _, step := range repair.Steps {
			add("repair.steps", fmt.Sprintf("%s within %v", step.Action, step.Timeout), byPolicy)
		}
	}
	for _, rule := range spec.Conditions {
		lasting := cmp.Or(rule.For, "0s")
		add("conditions", fmt.Sprintf("%s=%s for %s: %s", rule.Type, rule.Status, lasting, rule.Action), byPolicy)
	}
	return all
}

func describeFencingSettings(f *policy.Fencing) string {
	mode := api.Observe
	if f.PowerOff {
		mode = api.PowerOff
	}
	return fmt.Sprintf("%s (after %v, maxAtOnce %d, powerOn %t)", mode, f.After, f.MaxAtOnce, f.PowerOn)
}
