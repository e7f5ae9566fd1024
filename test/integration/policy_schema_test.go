package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// The schema and the manager must agree, so each spec goes to both.
func TestPolicySchemaAndValidateRefuseByFieldWithAReason(t *testing.T) {
	c := newClusterWithPolicies(t)
	validate := func(fields string) error {
		var spec api.Spec
		must(t, yaml.Unmarshal([]byte("{"+fields+"}"), &spec))
		return policy.Validate(spec)
	}
	labelled := func(label string) string { return "nodeSelector: {matchLabels: {" + label + "}}" }
	expression := func(fields string) string { return "nodeSelector: {matchExpressions: [{" + fields + "}]}" }
	name63 := strings.Repeat("x", 63)
	prefix253 := strings.Repeat("x", 253)
	rule := func(fields string) string { return "conditions: [{" + fields + "}]" }
	for fields, want := range map[string][]string{
		"gracePeriod: 0s":           {"spec.gracePeriod", "must be above 0"},
		"gracePeriod: 0h0m":         {"spec.gracePeriod", "must be above 0"},
		"gracePeriod: 5 minutes":    {"spec.gracePeriod", "such as 90s"},
		"gracePeriod: 1d":           {"spec.gracePeriod", "such as 90s"},
		"gracePeriod: 90000h":       {"spec.gracePeriod", "10 years"},
		"startupGracePeriod: 0s":    {"spec.startupGracePeriod", "must be above 0"},
		"podEvictionTimeout: -1s":   {"spec.podEvictionTimeout", "must be Never, or a duration"},
		"podEvictionTimeout: never": {"spec.podEvictionTimeout", "must be Never, or a duration"},
		"disruptionBudgetWait: -5m": {"spec.disruptionBudgetWait", "from 0"},
		"kubeletAnswersHold: -5m":   {"spec.kubeletAnswersHold", "from 0"},
		"evictionRate: -0.5":        {"spec.evictionRate", "greater than or equal to 0"},
		"degradedAction: Drain":     {"spec.degradedAction", `"None", "Report", "Taint", "Evict"`},
		"maxAffected: 0":            {"spec.maxAffected", "count from 1"},
		"maxAffected: 101%":         {"spec.maxAffected", "1% to 100%"},
		"maxAffected: some":         {"spec.maxAffected", "1% to 100%"},
		"fencing: {mode: Reboot}":   {"spec.fencing.mode", "PowerOff"},
		"fencing: {after: -1s}":     {"spec.fencing.after", "from 0"},
		"fencing: {maxAtOnce: 0}":   {"spec.fencing.maxAtOnce", "greater than or equal to 1"},

		"fencing: {maintenanceGrace: -1s}":        {"spec.fencing.maintenanceGrace", "from 0"},
		"fencing: {watchdog: {resetAfter: 2s}}":   {"spec.fencing.watchdog.resetAfter", "must be at least 3s"},
		"fencing: {watchdog: {resetAfter: soon}}": {"spec.fencing.watchdog.resetAfter", "must be a duration"},
		"fencing: {watchdog: {accept: Some}}":     {"spec.fencing.watchdog.accept", "Unsupported value"},

		"fencing: {maxSilentTogether: 0}": {"spec.fencing.maxSilentTogether", "greater than or equal to 1"},

		"allNodes: false":                     {"exactly one of nodeSelector and allNodes"},
		"allNodes: true, " + labelled("a: b"): {"exactly one of nodeSelector and allNodes"},
		"allNodes: true, nodeSelector: {}":    {"exactly one of nodeSelector and allNodes"},
		"nodeSelector: {}":                    {"spec.nodeSelector", "allNodes: true"},
		"nodeSelector: {pool: spot}":          {"spec.nodeSelector", "needs matchLabels"},
		labelled(""):                          {"spec.nodeSelector", "needs matchLabels"},
		labelled("pool: New York"):            {"spec.nodeSelector.matchLabels.pool", "should match"},
		labelled("pool: x" + name63):          {"spec.nodeSelector.matchLabels.pool", "63"},
		labelled("not a key: x"):              {"spec.nodeSelector.matchLabels", "label key"},
		labelled("Example.com/pool: x"):       {"spec.nodeSelector.matchLabels", "label key"},
		labelled("x" + name63 + ": x"):        {"spec.nodeSelector.matchLabels", "label key"},
		labelled("x" + prefix253 + "/a: x"):   {"spec.nodeSelector.matchLabels", "label key"},

		expression("key: a, operator: Is, values: [b]"):   {"matchExpressions[0]", "must be In or NotIn"},
		expression("key: a, operator: In"):                {"matchExpressions[0]", "must be In or NotIn"},
		expression("key: a b, operator: Exists"):          {"matchExpressions[0].key", "label key"},
		expression("key: a, operator: In, values: [b c]"): {"matchExpressions[0].values[0]", "should match"},

		rule(`type: Ready, status: "False", action: Drain`):      {"spec.conditions[0].type", "must not be Ready"},
		rule(`type: X, status: Maybe, action: Drain`):            {"spec.conditions[0].status", "Unknown"},
		rule(`type: X, status: "True", for: -1s, action: Drain`): {"spec.conditions[0].for", "from 0"},
		rule(`type: X, status: "True", action: Reboot`):          {"spec.conditions[0].action", "NoSchedule"},
		rule(`type: X, status: "True", action: Fence`):           {"Fence needs fencing.mode: PowerOff"},

		rule(`type: X, status: "True", action: Fence`) + ", fencing: {}": {"Fence needs fencing.mode: PowerOff"},
	} {
		fields = orPool("bad", fields)
		if validate(fields) == nil {
			t.Errorf("Validate accepts %s", fields)
		}
		err := c.wouldAccept(fields)
		if err == nil {
			t.Errorf("the schema accepts %s", fields)
			continue
		}
		expectMentions(t, err.Error(), want...)
	}

	for _, fields := range []string{
		labelled(prefix253 + "/" + name63 + ": " + name63 + `, A_b.c: ""`),
		expression("key: example.com/a, operator: NotIn, values: [b, C.d]") + ", allNodes: false",
		`allNodes: true, priority: -3, gracePeriod: 1h30m, startupGracePeriod: 1.5s, podEvictionTimeout: Never,
		evictionRate: 0.5, disruptionBudgetWait: 0s, degradedAction: None, keepPodsReady: true, excludeDisruption: true,
		kubeletAnswersHold: "0", maxAffected: 100%, conditions: [{type: X, status: "True", for: 5m, action: Fence}],
		fencing: {mode: PowerOff, after: 0s, maxAtOnce: 2, powerOn: true, maintenanceGrace: 1h, maxSilentTogether: 3}`,
		`allNodes: true, conditions: [{type: X, status: "True", action: Repair}], fencing: {controlPlane: true},
		repair: {notReadyFor: 10m, drainTimeout: 1h, healthyFor: 0s, steps: [{action: Reboot, timeout: 15m},
		{action: Remediate, template: {apiVersion: a.example/v1, kind: ATemplate, namespace: a, name: a.b}},
		{action: DeleteNode}]}`,
	} {
		must(t, c.wouldAccept(fields))
		must(t, validate(fields))
	}
}

func TestABadRepairIsRefusedByFieldByTheSchemaAndBySimulate(t *testing.T) {
	c := newClusterWithPolicies(t)
	c.addNode("node")
	file := filepath.Join(t.TempDir(), "policy.yaml")
	const reboot = "{action: Reboot}"
	const template = "template: {apiVersion: a.example/v1, kind: ATemplate, namespace: a, name: a}"
	steps := func(steps string) string { return "repair: {steps: [" + steps + "]}" }
	timed := func(field string) string { return "repair: {" + field + ", steps: [" + reboot + "]}" }
	remediate := func(good, bad string) string {
		return steps("{action: Remediate, " + strings.Replace(template, good, bad, 1) + "}")
	}
	for _, bad := range []struct{ fields, want string }{
		{"repair: {}", "repair.steps"},
		{steps(""), "repair.steps"},
		{steps(strings.Repeat(reboot+", ", 6)), "repair.steps"},
		{steps("{action: DeleteNode}, " + reboot), "DeleteNode must be the last step"},
		{steps("{action: DeleteNode}, {action: DeleteNode}"), "DeleteNode must be the last step"},
		{steps(reboot + ", {action: Reimage}"), "repair.steps[1].action"},
		{steps("{action: Reboot, timeout: 0s}"), "repair.steps[0].timeout"},
		{steps("{action: Reboot, " + template + "}"), "repair.steps[0]"},
		{steps("{action: Remediate}"), "repair.steps[0]"},
		{remediate("a.example/v1", "v1"), "repair.steps[0].template.apiVersion"},
		{remediate("ATemplate", "A"), "repair.steps[0].template.kind"},
		{remediate("namespace: a, ", ""), "repair.steps[0].template.namespace"},
		{remediate("name: a", "name: a/b"), "repair.steps[0].template.name"},
		{timed("notReadyFor: 0s"), "repair.notReadyFor"},
		{timed("drainTimeout: 1d"), "repair.drainTimeout"},
		{timed("healthyFor: -1s"), "repair.healthyFor"},
		{`conditions: [{type: X, status: "True", action: Repair}]`, "action Repair needs repair.steps"},
	} {
		fields := "allNodes: true, " + bad.fields
		manifest, err := c.policyObject("bad", fields).MarshalJSON()
		must(t, err)
		must(t, os.WriteFile(file, manifest, 0o600))
		expectRefusal(t, c.command("simulate", "node", "-f", file), bad.want)
		err = c.wouldAccept(fields)
		if err == nil {
			t.Errorf("the schema accepts %s", fields)
			continue
		}
		expectMentions(t, err.Error(), bad.want)
	}
}

// describedSchema is the part of an OpenAPI schema that kubectl explain prints.
type describedSchema struct {
	Description string
	Properties  map[string]describedSchema
	Items       *describedSchema
}

func (s describedSchema) undescribed(path string) (paths []string) {
	if s.Items != nil {
		s.Properties = s.Items.Properties
	}
	if s.Description == "" {
		paths = append(paths, path)
	}
	for name, property := range s.Properties {
		paths = append(paths, property.undescribed(path+"."+name)...)
	}
	return paths
}

func TestPolicyFieldsAreAllExplained(t *testing.T) {
	c := newClusterWithPolicies(t)
	var served struct {
		Components struct{ Schemas map[string]describedSchema }
	}
	eventually(t, "the schema is served", func() bool {
		body, err := c.client.CoreV1().RESTClient().Get().
			AbsPath("/openapi/v3/apis", harness.Policies.GroupVersion().String()).
			SetHeader("Accept", "application/json").DoRaw(c.ctx)
		return err == nil && json.Unmarshal(body, &served) == nil
	})
	schema := served.Components.Schemas["io.node-lifecycle-manager.v1alpha1.NodeLifecyclePolicy"]
	expectEqual(t, "fields without a description", nil, schema.undescribed(""))
}

func TestPolicyExamplesApplyAndWork(t *testing.T) {
	c := newClusterWithPolicies(t)
	pools := []string{"edge", "spot", "gpu"}
	for _, pool := range pools {
		c.label("node-restriction.kubernetes.io/pool", pool, c.addNode(pool))
		must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "policies/"+pool+".yaml"))
	}
	c.startManager()
	c.awaitColumns("edge", "Priority=0 Nodes=1 Lost=0 Workable=True")
	c.awaitColumns("spot", "Priority=0 Nodes=1 Lost=0 Workable=True")
	// This manager has no device file, which a reboot and fencing need.
	c.awaitColumns("gpu", "Priority=0 Nodes=1 Lost=0 Workable=False")
	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "policies/metal.yaml"))
	c.awaitColumns("metal", "Priority=0 Nodes=0 Lost=0 Workable=False")
}
