package promises

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// stub writes a package's exported declarations as Go source. apidiff's own way of storing an API
// is export data, which nobody can review and which a later Go need not read.
type stub struct {
	pkg *types.Package
	// imports holds import paths by the name that the stub gives them.
	imports map[string]string
	body    strings.Builder
}

func stubOf(pkg *types.Package) ([]byte, error) {
	s := &stub{pkg: pkg, imports: map[string]string{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			s.declare(object)
		}
	}
	var imports strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.imports)) {
		fmt.Fprintf(&imports, "%s %q\n", name, s.imports[name])
	}
	return format.Source(fmt.Appendf(nil, "package %s\nimport (\n%s)\n%s", pkg.Name(), &imports, &s.body))
}

func (s *stub) line(format string, args ...any) { fmt.Fprintf(&s.body, format+"\n", args...) }

func (s *stub) qualify(pkg *types.Package) string {
	if pkg == s.pkg {
		return ""
	}
	name := pkg.Name()
	for s.imports[name] != "" && s.imports[name] != pkg.Path() {
		name += "_"
	}
	s.imports[name] = pkg.Path()
	return name
}

func (s *stub) typeOf(t types.Type) string { return types.TypeString(t, s.qualify) }

func (s *stub) declare(object types.Object) {
	if named, ok := object.Type().(*types.Named); ok && named.Obj() == object {
		s.declareType(named)
		return
	}
	switch object := object.(type) {
	case *types.Const:
		kind := s.typeOf(object.Type())
		if strings.HasPrefix(kind, "untyped ") {
			kind = ""
		}
		s.line("const %s %s = %s", object.Name(), kind, object.Val().ExactString())
	default:
		s.line("%s", types.ObjectString(object, s.qualify))
	}
}

func (s *stub) declareType(named *types.Named) {
	if fields, ok := named.Underlying().(*types.Struct); ok {
		s.declareStruct(named, fields)
	} else {
		s.line("\n%s", types.ObjectString(named.Obj(), s.qualify))
	}
	for method := range named.Methods() {
		if !method.Exported() {
			continue
		}
		receiver := s.typeOf(method.Signature().Recv().Type())
		signature := strings.TrimPrefix(s.typeOf(method.Signature()), "func")
		s.line("func (%s) %s%s", receiver, method.Name(), signature)
	}
}

func (s *stub) declareStruct(named *types.Named, fields *types.Struct) {
	s.line("\ntype %s struct {", s.typeOf(named))
	for field := range fields.Fields() {
		if !field.Exported() {
			continue
		}
		if field.Embedded() {
			s.line("%s", s.typeOf(field.Type()))
		} else {
			s.line("%s %s", field.Name(), s.typeOf(field.Type()))
		}
	}
	if !types.Comparable(named) {
		s.line("_ [0]func() // not comparable")
	}
	s.line("}")
}
