package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

var (
	flags = records.Settings{
		GracePeriod:        metav1.Duration{Duration: 40 * time.Second},
		StartupGracePeriod: metav1.Duration{Duration: time.Minute},
	}
	gpuNode   = &kube.Node{Meta: kube.Meta{Name: "gpu-1"}, Labels: kube.ShareLabels(labels.Set{"pool": "gpu"})}
	plainNode = &kube.Node{Meta: kube.Meta{Name: "plain-1"}}
)

func forGPUs(name string, priority int32, grace api.Duration) records.Policy {
	spec := api.Spec{NodeSelector: api.SelectLabel("pool", "gpu"), Priority: priority, GracePeriod: grace}
	return records.Policy{Name: name, Spec: spec}
}

func parseSpec(t *testing.T, fields string) api.Spec {
	t.Helper()
	var spec api.Spec
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestANodeFollowsOnePolicyByPriorityThenNameAndTheFlagsForTheRest(t *testing.T) {
	set := NewSet(flags)
	set.SetPolicies([]records.Policy{forGPUs("a", 0, "1s"), forGPUs("c", 5, "3s"), forGPUs("b", 5, "2s")})
	match := set.For(gpuNode)
	if s := match.Settings; s.Policy != "b" || s.GracePeriod != 2*time.Second || s.StartupGracePeriod != time.Minute {
		t.Errorf("got %+v, want policy b over the flags", s)
	}
	if !slices.Equal(match.Outranked, []string{"c", "a"}) {
		t.Errorf("got %v outranked, want c and a", match.Outranked)
	}
	if s := set.For(plainNode).Settings; s.Policy != "" || s.GracePeriod != 40*time.Second {
		t.Errorf("a node that none selects has %+v, want the flags", s)
	}
}

func TestSettingsKeepTheirAddressUntilTheyDiffer(t *testing.T) {
	set := NewSet(flags)
	settingsWith := func(grace api.Duration) *NodeSettings {
		set.SetPolicies([]records.Policy{forGPUs("a", 0, grace)})
		return set.For(gpuNode).Settings
	}
	first := settingsWith("60s")
	if settingsWith("1m") != first {
		t.Error("another spelling gave other settings")
	}
	if settingsWith("2m") == first {
		t.Error("another value gave the same settings")
	}
}

func TestAnInvalidPolicyKeepsTheNodesThatItMayMeanAndGivesThemNothing(t *testing.T) {
	const grave = `gracePeriod: 5s, fencing: {mode: PowerOff}, conditions: [{type: X, status: "True", action: Fence}], `
	for fields, meansEveryNode := range map[string]bool{
		"nodeSelector: {}": true,
		"nodeSelector: {matchLabels: {pool: New York}}":            true,
		"nodeSelector: {matchLabels: {pool: gpu}}, allNodes: true": true,
		"nodeSelector: {matchLabels: {pool: gpu}}, maxAffected: 0": false,
	} {
		set := NewSet(flags)
		set.SetPolicies([]records.Policy{{Name: "bad", Spec: parseSpec(t, grave+fields)}})
		s := set.For(gpuNode).Settings
		if s.Invalid == "" || s.Fencing != nil || s.Rules != nil || s.GracePeriod != flags.GracePeriod.Duration {
			t.Errorf("%s: got %+v, want a mistake and the flags", fields, s)
		}
		if held := set.For(plainNode).Settings.Invalid != ""; held != meansEveryNode {
			t.Errorf("%s: a node outside the pool is held: %t, want %t", fields, held, meansEveryNode)
		}
	}
}

// The integration tests hold Validate to the schema, field by field.
func TestValidateNamesTheField(t *testing.T) {
	for fields, want := range map[string]string{
		"priority: 1":      "exactly one of nodeSelector and allNodes",
		"nodeSelector: {}": "replace nodeSelector with allNodes: true",
		"nodeSelector: {matchExpressions: [{key: a, operator: In, values: [a b]}]}": "matchExpressions[0]",

		"allNodes: true, gracePeriod: 0s":                       "gracePeriod must be above 0",
		"allNodes: true, fencing: {maintenanceGrace: -1s}":      "fencing.maintenanceGrace",
		"allNodes: true, fencing: {watchdog: {resetAfter: 2s}}": "fencing.watchdog.resetAfter",
		"allNodes: true, fencing: {watchdog: {accept: Some}}":   "fencing.watchdog.accept",

		"allNodes: true, fencing: {maxSilentTogether: 0}": "fencing.maxSilentTogether",

		`allNodes: true, conditions: [{type: X, status: "True", action: Fence}]`:  "conditions[0].action",
		`allNodes: true, conditions: [{type: X, status: "True", action: Repair}]`: "conditions[0].action",

		"allNodes: true, repair: {}": "repair.steps has 0 steps",
		"allNodes: true, repair: {drainTimeout: 0s, steps: [{action: Reboot}]}":     "repair.drainTimeout",
		"allNodes: true, repair: {steps: [{action: Reboot, timeout: soon}]}":        "repair.steps[0].timeout",
		"allNodes: true, repair: {steps: [{action: DeleteNode}, {action: Reboot}]}": "repair.steps[0].action",
		"allNodes: true, repair: {steps: [{action: Remediate}]}":                    "repair.steps[0].template",

		"allNodes: true, repair: {steps: [{action: Remediate, template: {apiVersion: ../v1}}]}": "template.apiVersion",
	} {
		if err := Validate(parseSpec(t, fields)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", fields, err, want)
		}
	}
}

func TestTheLongestPauseThatCoversANodeApplies(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	pauses := []records.ScopedPause{
		{Node: "gpu-1", Pause: records.Pause{Until: now.Add(time.Minute)}},
		{Selector: "pool=gpu", Pause: records.Pause{Until: now.Add(time.Hour)}},
		{Node: "other", Pause: records.Pause{Until: now.Add(2 * time.Hour)}},
	}
	set := NewSet(flags)
	set.SetPauses(pauses)
	if got := set.For(gpuNode).Pause; got == nil || *got != pauses[1] {
		t.Errorf("got %+v, want %+v", got, pauses[1])
	}
}
