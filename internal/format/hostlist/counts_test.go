package hostlist

import (
	"slices"
	"testing"
)

func TestExpandCounts(t *testing.T) {
	for s, want := range map[string][]int{
		"":              nil,
		"4":             {4},
		"16(x2),8":      {16, 16, 8},
		"1,0(x1),2(x3)": {1, 0, 2, 2, 2},
	} {
		if got, err := ExpandCounts(s); err != nil || !slices.Equal(got, want) {
			t.Errorf("ExpandCounts(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{"x", "-1", "4,", "4(x0)", "4(x2", "4(2)", "1(x999999999)"} {
		if got, err := ExpandCounts(s); err == nil {
			t.Errorf("ExpandCounts(%q) = %v, want an error", s, got)
		}
	}
}
