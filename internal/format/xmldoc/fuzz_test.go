package xmldoc

import (
	"errors"
	"slices"
	"testing"

	"github.com/berth/berth/internal/model"
)

// FuzzRead checks that a document is refused with its name, or else has texts that survive being written.
func FuzzRead(f *testing.F) {
	f.Add("<?xml version='1.0' encoding='latin1'?><!-- c --><p:a xmlns:p='u' b='1'>caf\xe9<b>&amp;&#13;</b><![CDATA[<]]><c/></p:a>")
	f.Fuzz(func(t *testing.T, src string) {
		root, err := Read("f", []byte(src))
		if e, ok := errors.AsType[*model.InvalidError](err); ok && e.File == "f" {
			return
		} else if err != nil {
			t.Fatalf("got %#v, want an InvalidError in f", err)
		}
		for _, n := range slices.Concat([]*Node{root}, root.Children()) {
			again, err := Read("f", Leaf("a", n.Text()).With("xml:space", "preserve").Document())
			if err != nil || again.Text() != n.Text() {
				t.Errorf("%q reads back as %q: %v", n.Text(), again.Text(), err)
			}
		}
	})
}
