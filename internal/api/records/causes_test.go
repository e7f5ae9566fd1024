package records

import (
	"go/ast"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/source"
)

func TestEveryCauseIsListed(t *testing.T) {
	var declared []Cause
	for _, spec := range source.Declared[*ast.ValueSpec](t) {
		if spec.Type != nil && types.ExprString(spec.Type) == "Cause" {
			for _, value := range spec.Values {
				declared = append(declared, Cause(strings.Trim(types.ExprString(value), `"`)))
			}
		}
	}
	slices.Sort(declared)
	if listed := slices.Sorted(slices.Values(Causes)); !slices.Equal(declared, listed) {
		t.Errorf("Causes must list each constant once:\ndeclared %v\nlisted   %v", declared, listed)
	}
}

func TestEveryCauseIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/holds.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cause := range Causes {
		if !strings.Contains(string(page), "`"+string(cause)+"`") {
			t.Errorf("docs/holds.md does not name `%s`", cause)
		}
	}
}
