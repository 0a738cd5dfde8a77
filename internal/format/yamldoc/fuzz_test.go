package yamldoc

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

// FuzzDecode checks that a document is refused with its name, or else is a finite tree with no key twice.
func FuzzDecode(f *testing.F) {
	f.Add("a: &a {b: [1, 'c'], ? d : ~}\ne:\n  <<: [*a]\n  b: |\n    text\n")
	f.Add("%YAML 1.2\n---\n- !!str \"a\\n\" # c\n- - >-\n    b\n...\n")
	f.Fuzz(func(t *testing.T, src string) {
		values := 0
		var walk func(n *Node)
		walk = func(n *Node) {
			if values++; values > maxExpanded/valueCost {
				t.Fatal("too many values")
			}
			keys := map[string]bool{}
			for _, m := range n.Members {
				if keys[m.Key] {
					t.Errorf("the key %q is there twice", m.Key)
				}
				keys[m.Key] = true
				walk(m.Value)
			}
			for _, item := range n.Items {
				walk(item)
			}
		}
		err := Decode("f", []byte(src), func(_ string, root *Node) error {
			walk(root)
			return nil
		})
		if e, ok := errors.AsType[*model.InvalidError](err); err != nil && (!ok || e.File != "f") {
			t.Errorf("got %#v, want an InvalidError in f", err)
		}
	})
}

func TestDocumentsPastALimitAreRefused(t *testing.T) {
	var indented, doubled strings.Builder
	doubled.WriteString("- &a a\n")
	for i := range 100 {
		indented.WriteString(strings.Repeat(" ", i) + "a:\n")
		doubled.WriteString("- &a [*a, *a]\n")
	}
	for src, want := range map[string]string{
		indented.String(): "f.yaml:32: values are nested too deeply; want at most 32 levels",
		doubled.String():  "f.yaml:20: with its aliases written out, the file comes to over 16M",
	} {
		if _, err := read(src); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.30q gives %v, want %s", src, err, want)
		}
	}
}
