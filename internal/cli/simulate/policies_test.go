package simulate

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const twoPolicies = `# Pools.
---
kind: NodeLifecyclePolicy
metadata: {name: edge}
spec:
  allNodes: true
---
# Nothing here.
---
kind: NodeLifecyclePolicy
metadata: {name: "010"}
spec:
  allNodes: true
`

func TestEveryPolicyIsReadHoweverTheFileIsSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoPolicies)
	if err != nil {
		t.Fatal(err)
	}
	const item = "\t\t{\"kind\": \"NodeLifecyclePolicy\", \"spec\": {\"allNodes\": true}, \"metadata\": {\"name\": "
	for form, text := range map[string]string{
		"plain":     twoPolicies,
		"CRLF, BOM": "\ufeff" + strings.ReplaceAll(twoPolicies, "\n", "\r\n"),
		"CR":        strings.ReplaceAll(twoPolicies, "\n", "\r"),
		"UTF-16":    utf16,
		"end marks": strings.ReplaceAll(twoPolicies, "true\n", "true\n...\n"),
		"JSON": "{\n\t\"kind\": \"List\",\n\t\"items\": [\n" +
			item + "\"edge\"}},\n" + item + "\"010\"}}\n\t]\n}\n",
		"aliases": `{kind: List, items: [
			{kind: &kind NodeLifecyclePolicy, metadata: {name: edge}, spec: &spec {allNodes: true}},
			{kind: *kind, metadata: {name: "010"}, spec: *spec}]}`,
	} {
		policies, err := ReadPolicies(strings.NewReader(text))
		if err != nil || len(policies) != 2 || policies[0].Name != "edge" || policies[1].Name != "010" {
			t.Errorf("%s: got %d policies and the error %v, want edge and 010", form, len(policies), err)
		}
	}
}

func policyWith(fields string) string {
	return "{kind: NodeLifecyclePolicy, metadata: {name: spot}, spec: {" + fields + "}}\n"
}

func nestedLists(depth int) string {
	return strings.Repeat("{kind: List, items: [", depth) + policyWith("allNodes: true") + strings.Repeat("]}", depth)
}

func TestABadOrCostlyFileIsRefusedWithItsCause(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"no selector":       {policyWith("priority: 1"), "exactly one of nodeSelector and allNodes"},
		"an empty selector": {policyWith("nodeSelector: {}"), "allNodes: true"},
		"a pod's selector":  {policyWith("nodeSelector: {pool: spot}"), `unknown field "spec.nodeSelector.pool"`},
		"the wrong case":    {policyWith("allNodes: true, graceperiod: 1m"), `unknown field "spec.graceperiod"`},
		"a number as label": {policyWith("nodeSelector: {matchLabels: {rack: 7}}"), "matchLabels"},
		"no object":         {"words", "no Kubernetes object"},
		"nothing":           {"# A comment.\n", "has no NodeLifecyclePolicy"},

		"a List in a List":   {nestedLists(2), `the kind "List"`},
		"3,000 nested Lists": {nestedLists(3000), "nested deeper"},
		"an alias of itself": {"a: &a [*a]", "nested deeper"},
		"a long text, aliased": {
			"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]", "4 MiB",
		},
		"many values":    {"a: [" + strings.Repeat("1,", mostYAMLValues) + "]", "YAML values"},
		"many documents": {strings.Repeat("---\n", 1<<20), "YAML values"},
		"many policies":  {strings.Repeat("---\n"+policyWith("allNodes: true"), mostPolicies+1), "1000 policies"},
		"repeated keys":  {strings.Repeat("a: 1\n", 50_000), "already set"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ReadPolicies(strings.NewReader(test.text))
			if err == nil || !strings.Contains(err.Error(), test.want) || len(err.Error()) > 1000 {
				t.Errorf("got %.1000v, want a short error with %q", err, test.want)
			}
		})
	}
}
