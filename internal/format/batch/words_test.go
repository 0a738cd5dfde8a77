package batch

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

// FuzzWords checks that words are read back from quotes, and that values stay within a request's bounds.
func FuzzWords(f *testing.F) {
	for _, seed := range []string{`-N "a b" 'c'd\"e # f`, "a=1,b='c,d'", "1:02:03:04.5", "1.5gb", "afterok:j1:j2", "Ann’s\u00a0“x”"} {
		f.Add(seed)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, s string) {
		if words, err := Words(s); err == nil {
			var quoted strings.Builder
			for _, w := range words {
				quoted.WriteString(` "` + escape.Replace(w) + `"`)
			}
			if again, err := Words(quoted.String()); err != nil || !slices.Equal(again, words) {
				t.Errorf("%q reads back as %q: %v", words, again, err)
			}
		}
		if slices.Contains(Items(s), "") {
			t.Errorf("an empty item in %q", Items(s))
		}
		if d, err := ParseClock(s); err == nil && (d < 0 || d > model.MaxDuration) {
			t.Errorf("a time of %v", d)
		}
		if bytes, err := ParseSize(s, BinaryUnit, "4G"); err == nil && (bytes < 0 || bytes > model.PiB) {
			t.Errorf("a size of %d", bytes)
		}
		if got := Join(Lines(s)); got != s {
			t.Errorf("the lines join to %q", got)
		}
	})
}
