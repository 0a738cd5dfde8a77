package hostlist

import (
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                 "",
		"login":            "login",
		"a,b c,,a\n":       "a b c a",
		"c1n[1-3,07]":      "c1n1 c1n2 c1n3 c1n07",
		"n[8-10],m[08-10]": "n8 n9 n10 m08 m09 m10",
		"gpu[01-02]x[1-2]": "gpu01x1 gpu01x2 gpu02x1 gpu02x2",
		"n[1-2].ib,[3]":    "n1.ib n2.ib 3",
	} {
		if got, err := Expand(list); err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("Expand(%q) = %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-3":                     "brackets in pairs",
		"n1-3]":                     "brackets in pairs",
		"n[[1]]":                    `not "[1"`,
		"n[]":                       `not ""`,
		"n[a-c]":                    `not "a-c"`,
		"n[3-1]":                    "the range 3-1 is empty",
		"n[0-999999999999999999]":   "at most 131072 hosts",
		"a[0-999]b[0-999]":          "at most 131072 hosts",
		"a[1-131072],b":             "at most 131072 hosts",
		strings.Repeat("n[1]", 200): "at most 253 characters",
	} {
		if _, err := Expand(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Expand(%q) fails with %v, want %s", list, err, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"c1n[1-3,07],gpu[01-02]x[1-2]", "a b", "n[", "\xff]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := Expand(list)
		if err != nil {
			return
		}
		if again, err := Expand(strings.Join(hosts, ",")); err != nil || !slices.Equal(again, hosts) {
			t.Errorf("Expand(%q) = %q, which expands to %q, %v", list, hosts, again, err)
		}
	})
}
