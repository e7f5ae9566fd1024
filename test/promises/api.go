package promises

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

const (
	publicPrefix = "github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/"
	apiDir       = "api"
	stubSuffix   = ".go.txt"
)

// RecordAPI stores the exported declarations of each package under pkg/ in source.
func (r Release) RecordAPI(ctx context.Context, source string) error {
	loaded, err := load(ctx, source, "./pkg/...")
	if err != nil {
		return err
	}
	for importPath, pkg := range loaded {
		text, err := stubOf(pkg)
		if err != nil {
			return fmt.Errorf("%s: %w", importPath, err)
		}
		file := path.Join(apiDir, strings.TrimPrefix(importPath, publicPrefix)+stubSuffix)
		if err := r.Write(file, text); err != nil {
			return err
		}
	}
	return nil
}

// BrokenAPI returns the changes in the checkout that apidiff calls incompatible.
func (r Release) BrokenAPI(ctx context.Context) ([]string, error) {
	files := token.NewFileSet()
	stubs, err := r.parseStubs(files)
	if err != nil {
		return nil, err
	}
	patterns := []string{"./pkg/..."}
	for _, stub := range stubs {
		for _, imported := range stub.Imports {
			patterns = append(patterns, strings.Trim(imported.Path.Value, `"`))
		}
	}
	current, err := load(ctx, r.root, patterns...)
	if err != nil {
		return nil, err
	}
	checker := types.Config{Importer: current, IgnoreFuncBodies: true}
	var broken []string
	for importPath, stub := range stubs {
		released, err := checker.Check(importPath, files, []*ast.File{stub}, nil)
		if err != nil || current[importPath] == nil {
			broken = append(broken, fmt.Sprintf("%s, or something that it names, is gone: %v", importPath, err))
			continue
		}
		for _, change := range apidiff.Changes(released, current[importPath]).Changes {
			if !change.Compatible {
				broken = append(broken, released.Name()+": "+change.Message)
			}
		}
	}
	return broken, nil
}

func (r Release) parseStubs(files *token.FileSet) (map[string]*ast.File, error) {
	stubs := map[string]*ast.File{}
	err := fs.WalkDir(os.DirFS(r.path(apiDir)), ".", func(name string, _ fs.DirEntry, err error) error {
		pkg, isStub := strings.CutSuffix(name, stubSuffix)
		if err != nil || !isStub {
			return err
		}
		stubs[publicPrefix+pkg], err = parser.ParseFile(files, r.path(path.Join(apiDir, name)), nil, 0)
		return err
	})
	return stubs, err
}

// packageSet holds packages by import path.
type packageSet map[string]*types.Package

func (s packageSet) Import(importPath string) (*types.Package, error) {
	if pkg := s[importPath]; pkg != nil {
		return pkg, nil
	}
	return nil, errors.New("no such package")
}

func load(ctx context.Context, dir string, patterns ...string) (packageSet, error) {
	const mode = packages.NeedName | packages.NeedTypes
	config := &packages.Config{Context: ctx, Dir: dir, Env: goEnvironment(), Mode: mode}
	loaded, err := packages.Load(config, patterns...)
	set := packageSet{}
	for _, pkg := range loaded {
		for _, problem := range pkg.Errors {
			err = errors.Join(err, problem)
		}
		set[pkg.PkgPath] = pkg.Types
	}
	return set, err
}
