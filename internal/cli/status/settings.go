package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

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
func (r *Report) settingsOf(node *kube.Node) policy.Match {
	flags := r.Settings
	if flags == (records.Settings{}) {
		flags.PodEvictionTimeout.Duration = eviction.AdmissionTimeout
	}
	book := policy.NewSet(flags)
	book.SetPolicies(r.Policies)
	book.SetPauses(r.ScopedPauses)
	return book.For(node)
}

func (r *Report) describeSettings(s *policy.NodeSettings) (all []Setting) {
	var spec api.Spec
	if i := slices.IndexFunc(r.Policies, func(p records.Policy) bool { return p.Name == s.Policy }); i >= 0 {
		spec = r.Policies[i].Spec
	}
	add := func(name, value string, fromPolicy bool, otherwise string) {
		if fromPolicy {
			otherwise = "policy " + s.Policy
		}
		all = append(all, Setting{name, value, otherwise})
	}
	timeout := s.Eviction.DefaultTimeout.String()
	if spec.PodEvictionTimeout == api.Never {
		timeout = string(api.Never)
	}
	add("gracePeriod", s.GracePeriod.String(), spec.GracePeriod != "", "--node-monitor-grace-period")
	add("startupGracePeriod", s.StartupGracePeriod.String(), spec.StartupGracePeriod != "", "--node-startup-grace-period")
	add("podEvictionTimeout", timeout, spec.PodEvictionTimeout != "", "--pod-eviction-timeout")
	add("evictionRate", fmt.Sprint(ptr.Deref(s.Rate, r.Settings.EvictionRate)), s.Rate != nil, "--node-eviction-rate")
	add("disruptionBudgetWait", s.BudgetWait.String(), spec.DisruptionBudgetWait != "", "--disruption-budget-wait")
	add("degradedAction", s.Degraded.String(), spec.DegradedAction != "", "--degraded-node-action")
	add("keepPodsReady", strconv.FormatBool(s.KeepPodsReady), s.KeepPodsReady, "default")
	add("excludeDisruption", strconv.FormatBool(s.Excluded), s.Excluded, "default")
	add("kubeletAnswersHold", s.KubeletAnswersHold.String(), spec.KubeletAnswersHold != "", "default")
	add("maxAffected", s.MaxAffected.String(), spec.MaxAffected != nil, "default")
	if f := s.Fencing; f != nil {
		add("fencing", fmt.Sprintf("%s after %v, %d at once, powerOn %t", cmp.Or(spec.Fencing.Mode, api.Observe), f.After, f.MaxAtOnce, f.PowerOn), true, "")
	}
	for _, rule := range spec.Conditions {
		add("conditions", fmt.Sprintf("%s=%s for %s: %s", rule.Type, rule.Status, cmp.Or(rule.For, "0s"), rule.Action), true, "")
	}
	return all
}
