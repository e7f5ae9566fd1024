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
  nodeSelector: {}
---
# Nothing here.
---
kind: NodeLifecyclePolicy
metadata: {name: "010"}
spec:
  nodeSelector: {}
`

func TestEveryPolicyIsReadHoweverTheFileIsSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoPolicies)
	if err != nil {
		t.Fatal(err)
	}
	const item = "\t\t{\"kind\": \"NodeLifecyclePolicy\", \"spec\": {\"nodeSelector\": {}}, \"metadata\": {\"name\": "
	for form, text := range map[string]string{
		"plain":     twoPolicies,
		"CRLF, BOM": "\ufeff" + strings.ReplaceAll(twoPolicies, "\n", "\r\n"),
		"CR":        strings.ReplaceAll(twoPolicies, "\n", "\r"),
		"UTF-16":    utf16,
		"end marks": strings.ReplaceAll(twoPolicies, "{}\n", "{}\n...\n"),
		"JSON":      "{\n\t\"kind\": \"List\",\n\t\"items\": [\n" + item + "\"edge\"}},\n" + item + "\"010\"}}\n\t]\n}\n",
	} {
		policies, err := ReadPolicies(strings.NewReader(text))
		if err != nil || len(policies) != 2 || policies[0].Name != "edge" || policies[1].Name != "010" {
			t.Errorf("%s: got %d policies and the error %v, want edge and 010", form, len(policies), err)
		}
	}
}
