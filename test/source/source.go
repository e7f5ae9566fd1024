// Package source lets a test compare a package's declarations with a list that must name them all.
package source

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"
)

// Declared returns the syntax nodes of one type in the package under test, its tests aside.
func Declared[N ast.Node](t *testing.T) []N {
	t.Helper()
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	var found []N
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if match, ok := node.(N); ok {
				found = append(found, match)
			}
		}
	}
	return found
}

// Receiver returns the name of a method's type; "" for a function.
func Receiver(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return ""
	}
	// The first name in T, *T or *T[P] is that of the type.
	for node := range ast.Preorder(f.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}
