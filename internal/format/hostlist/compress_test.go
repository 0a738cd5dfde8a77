package hostlist

import "testing"

func TestCompressUndoesExpand(t *testing.T) {
	for _, list := range []string{"", "login", "n[1-20000]", "n[08-11],n012,n14,gpu[9-10],gpu1", "r1n[1-2],r2n[1-2],r2ib"} {
		names, err := Expand(list)
		if got := Compress(names); got != list || err != nil {
			t.Errorf("%s: %s, %v", list, got, err)
		}
	}
}
