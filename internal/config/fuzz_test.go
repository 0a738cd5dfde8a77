package config

import (
	"errors"
	"testing"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// FuzzParse checks that any file is either refused with its name, or valid and safe to edit.
func FuzzParse(f *testing.F) {
	f.Add(example)
	f.Add("x-a: &a {ssh: h}\nsites: [{<<: *a, name: a}, {name: b, kind: local}]\n")
	f.Add("%YAML 1.2\n---\n{\"sites\": [{\"name\": \"a\", \"ssh\": !!str h}]}\n...\n")
	f.Add("sites:\n- ? name\n  : a\n  ssh: >-\n    h\n")
	f.Add("sites: ~ # none\n")
	f.Fuzz(func(t *testing.T, src string) {
		c, err := Parse("config.yaml", []byte(src))
		if err != nil {
			if e, ok := errors.AsType[*model.InvalidError](err); !ok || e.File != "config.yaml" {
				t.Fatalf("got %#v, want an InvalidError in config.yaml", err)
			}
			return
		}
		for _, s := range c.Sites {
			again, err := s.Resolve()
			must(t, err)
			equal(t, again, s)
			// An edit may refuse an odd layout, but it must not panic.
			_, _ = removeSite("config.yaml", []byte(src), s.Name)
		}
		s := Site{Name: "new", Kind: KindLocal}
		_, _ = addSite("config.yaml", []byte(src), s, s.withDefaults())
	})
}

// FuzzValuesSurvive checks that whatever text a site may hold is read back byte for byte.
func FuzzValuesSurvive(f *testing.F) {
	for _, s := range []string{"a: b # c", `it's "so" \n`, "two\nlines\r\n", " é\t", "“x”", "null", "~", "-", "a - b", "*a", "<<", "\x1b\u2028\U000e0001"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, value string) {
		s := Site{Name: "a", Kind: KindSlurm, Setup: value, Env: map[string]string{"A": value, "B": "b"}}
		want, err := s.Resolve()
		if err != nil || len(value) > yamldoc.MaxSize/16 {
			t.Skip()
		}
		data, err := addSite("config.yaml", nil, s, want)
		must(t, err)
		equal(t, parse(t, string(data)).Sites, []Site{want})
	})
}
