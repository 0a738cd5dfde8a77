package compat

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/config"
)

// everySetting states each key there is. An unknown key is refused, so none of them can go unnoticed.
const everySetting = "testdata/every-setting.yaml"

func TestTheSettingsKeepTheirMeaningsAndDefaults(t *testing.T) {
	var f facts
	for name, path := range map[string]string{"stated": everySetting, "default": "testdata/fewest-settings.yaml"} {
		settings, err := config.Parse(path, read(t, path))
		must(t, err)
		for _, site := range settings.Sites {
			f = append(f, leaves(t, name+".sites."+site.Name, encode(t, site))...)
		}
		settings.Sites = nil
		f = append(f, leaves(t, name, encode(t, settings))...)
	}
	keeps(t, "settings", f)
}

func TestEverySettingIsInTheSample(t *testing.T) {
	sample := read(t, everySetting)
	var keys []string
	for _, file := range slices.Concat(sources(t, "../config/*.go"), sources(t, "../format/yamldoc/*.go")) {
		for node := range ast.Preorder(file) {
			if key, ok := declaredKey(node).(*ast.BasicLit); ok {
				keys = append(keys, strings.Trim(key.Value, `"`))
			}
		}
	}
	for _, key := range keys {
		if !regexp.MustCompile(`\b` + key + `:`).Match(sample) {
			t.Errorf("%s lacks the key %s; add it there, and run: go test ./internal/compat -update", everySetting, key)
		}
	}
	for _, one := range []string{"sites", "race", "max_idle"} { // one of each form
		if !slices.Contains(keys, one) {
			t.Errorf("the key %s was not found; teach declaredKey how keys are declared now", one)
		}
	}
}

// declaredKey returns the name in Key(name, …), Section(name, …) or {key: name}, or else nil.
func declaredKey(node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.CallExpr:
		if name := strings.TrimPrefix(types.ExprString(node.Fun), "yamldoc."); name == "Key" || name == "Section" {
			return node.Args[0]
		}
	case *ast.KeyValueExpr:
		if types.ExprString(node.Key) == "key" {
			return node.Value
		}
	}
	return nil
}
