// Package apirecord lists a package's exported API, one promise to a line, so that
// a test can compare it with the record. A line that goes or changes is a break.
package apirecord

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// Promises returns the package's API, sorted. An alias of a type whose import path
// begins with module is listed as if the package declared that type itself, so
// that moving a type and leaving an alias behind changes no line.
func Promises(pkg *types.Package, module string) []string {
	l := lister{pkg: pkg, aliases: aliasesOf(pkg, module)}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.text(object.Type()), object.Val())
		case *types.TypeName:
			l.addType(object)
		case *types.Func:
			l.add("func %s%s", name, l.signature(object.Type()))
		default:
			l.add("var %s %s", name, l.text(object.Type()))
		}
	}
	slices.Sort(l.lines)
	return l.lines
}

type lister struct {
	pkg *types.Package
	// aliases gives the package's own name for each type that it has from elsewhere in the module.
	aliases map[string]string
	lines   []string
}

func aliasesOf(pkg *types.Package, module string) map[string]string {
	aliases := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		object, isType := pkg.Scope().Lookup(name).(*types.TypeName)
		if !isType || !object.Exported() {
			continue
		}
		if target := declaration(object); target.Pkg() != nil && target.Pkg() != pkg && strings.HasPrefix(target.Pkg().Path(), module) {
			aliases[target.Pkg().Name()+"."+target.Name()] = name
		}
	}
	return aliases
}

// declaration follows an alias to the named type that it stands for.
func declaration(object *types.TypeName) *types.TypeName {
	if named, ok := types.Unalias(object.Type()).(*types.Named); ok {
		return named.Obj()
	}
	return object
}

// home returns the package whose methods count as the type's own.
func (l *lister) home(object *types.TypeName) *types.Package {
	if target := declaration(object); target.Pkg() != nil && l.aliases[target.Pkg().Name()+"."+target.Name()] != "" {
		return target.Pkg()
	}
	return l.pkg
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

var qualifiedName = regexp.MustCompile(`\w+\.\w+`)

func (l *lister) text(t types.Type) string {
	text := types.TypeString(t, func(other *types.Package) string {
		if other == l.pkg {
			return ""
		}
		return other.Name()
	})
	return qualifiedName.ReplaceAllStringFunc(text, func(name string) string { return cmp.Or(l.aliases[name], name) })
}

// signature leaves out the names of parameters, which callers cannot depend on.
func (l *lister) signature(t types.Type) string {
	signature := t.(*types.Signature)
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for each := range tuple.Variables() {
			vars = append(vars, types.NewParam(0, nil, "", each.Type()))
		}
		return types.NewTuple(vars...)
	}
	bare := types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	return strings.TrimPrefix(l.text(bare), "func")
}

func (l *lister) addType(object *types.TypeName) {
	name, t := object.Name(), object.Type()
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		// One line holds every method, since one more would break those who implement it.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+l.signature(method.Type()))
		}
		l.add("type %s interface{ %s }", name, strings.Join(methods, "; "))
		return
	case *types.Struct:
		l.add("type %s struct", name)
		l.addFields(name, underlying)
		if types.Comparable(t) {
			l.add("type %s is comparable", name)
		}
	default:
		l.add("type %s %s", name, l.text(underlying))
	}
	ofValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		// Methods that come from another package's embedded type are that package's promise.
		if method := selection.Obj(); method.Exported() && method.Pkg() == l.home(object) {
			receiver := "*" + name
			if ofValue.Lookup(nil, method.Name()) != nil {
				receiver = name
			}
			l.add("method (%s) %s%s", receiver, method.Name(), l.signature(method.Type()))
		}
	}
}

func (l *lister) addFields(owner string, fields *types.Struct) {
	for i := range fields.NumFields() {
		if field := fields.Field(i); field.Exported() {
			l.add("%s", strings.TrimSpace(fmt.Sprintf("field %s.%s %s %s", owner, field.Name(), l.text(field.Type()), fields.Tag(i))))
		}
	}
}
