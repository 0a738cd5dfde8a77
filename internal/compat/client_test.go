package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheClientKeepsItsExportedNames(t *testing.T) {
	var f facts
	for _, file := range sources(t, "../../client/*.go") {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				f.addFunc(decl)
			case *ast.GenDecl:
				f.addSpecs(decl)
			}
		}
	}
	keeps(t, "client", f)
}

// sources parses the files that match a pattern, but for tests.
func sources(t *testing.T, pattern string) (files []*ast.File) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must(t, err)
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			must(t, err)
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		t.Fatalf("no source matches %s", pattern)
	}
	return files
}

func (f *facts) addFunc(decl *ast.FuncDecl) {
	name := decl.Name.Name
	if decl.Recv != nil {
		receiver := typesOf(decl.Recv)
		if !ast.IsExported(strings.TrimPrefix(receiver, "*")) {
			return
		}
		name = "(" + receiver + ")." + name
	}
	if decl.Name.IsExported() {
		f.addf("func %s%s(%s) (%s)", name, typeParameters(decl.Type.TypeParams), typesOf(decl.Type.Params), typesOf(decl.Type.Results))
	}
}

func (f *facts) addSpecs(decl *ast.GenDecl) {
	var constant *ast.ValueSpec // the latest with a value, which those after it repeat
	for place, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Name.IsExported() {
				f.addType(spec)
			}
		case *ast.ValueSpec:
			if spec.Values != nil || decl.Tok == token.VAR {
				constant = spec
			}
			for i, name := range spec.Names {
				if name.IsExported() {
					f.addValue(decl.Tok, name.Name, constant, i, place)
				}
			}
		}
	}
}

func (f *facts) addValue(kind token.Token, name string, spec *ast.ValueSpec, i, place int) {
	if spec.Type != nil {
		name += " " + types.ExprString(spec.Type)
	}
	if kind == token.VAR {
		f.addf("var %s", name)
	} else if value := types.ExprString(spec.Values[i]); strings.Contains(value, "iota") {
		f.addf("const %s = %s, where iota is %d", name, value, place)
	} else {
		f.addf("const %s = %s", name, value)
	}
}

// addType makes one fact of an interface, since one more method breaks those who implement it.
func (f *facts) addType(spec *ast.TypeSpec) {
	name := spec.Name.Name + typeParameters(spec.TypeParams)
	if spec.Assign.IsValid() {
		name += " ="
	}
	fields, ok := spec.Type.(*ast.StructType)
	if !ok {
		f.addf("type %s %s", name, types.ExprString(spec.Type))
		return
	}
	f.addf("type %s struct", name)
	for _, field := range fields.Fields.List {
		if field.Names == nil {
			f.addf("type %s embeds %s", name, types.ExprString(field.Type))
		}
		for _, each := range field.Names {
			if each.IsExported() {
				f.addf("type %s has %s %s", name, each.Name, types.ExprString(field.Type))
			}
		}
	}
}

func typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + typesOf(list) + "]"
}

// typesOf leaves out the names, which callers do not see.
func typesOf(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	var all []string
	for _, field := range list.List {
		for range max(1, len(field.Names)) {
			all = append(all, types.ExprString(field.Type))
		}
	}
	return strings.Join(all, ", ")
}
