package reference

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// schema is the part of an OpenAPI schema that the manual shows.
type schema struct {
	Description string
	Properties  map[string]schema
	Items       *schema
}

// explainedAsAWhole has the fields whose parts need no rows of their own.
var explainedAsAWhole = []string{"nodeSelector", "repair.steps[].template"}

func TestReferenceOfPolicyFields(t *testing.T) {
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	readYAML(t, "crd.yaml", &crd)
	table := Table{{"Field", "Meaning"}}
	addFields(&table, "", crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
	Keep(t, "policy-fields.md", "fields", table.String())
}

// addFields adds the plain fields of an object, and then those that have fields of their own.
func addFields(table *Table, prefix string, object schema) {
	var nested []string
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		hasParts := field.Items != nil || len(field.Properties) > 0
		if hasParts && !slices.Contains(explainedAsAWhole, prefix+name) {
			nested = append(nested, name)
		} else {
			table.Add(Code(prefix+name), meaning(name, field))
		}
	}
	for _, name := range nested {
		field := object.Properties[name]
		table.Add(Code(prefix+name), meaning(name, field))
		if field.Items != nil {
			addFields(table, prefix+name+"[].", *field.Items)
		} else {
			addFields(table, prefix+name+".", field)
		}
	}
}

// meaning is a field's description, less the name with which a Go comment begins.
func meaning(name string, field schema) string {
	words := strings.Fields(field.Description)
	if strings.EqualFold(words[0], name) {
		words = words[1:]
	}
	if words[0] == "is" || words[0] == "are" {
		words = words[1:]
	}
	text := strings.Join(words, " ")
	return strings.ToUpper(text[:1]) + text[1:]
}

func readYAML[T any](t *testing.T, manifest string, into *T) {
	t.Helper()
	text, err := os.ReadFile("../../manifests/" + manifest)
	if err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		t.Fatal(err)
	}
}
