package match

import (
	"math"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

// FuzzCompile checks that an expression that is taken gives a finite number, and a hard one 0 or 1.
func FuzzCompile(f *testing.F) {
	for _, seed := range []string{`4 <= cores <= 80 && "ib" in features`, `max(price, 1) / -abs(free_cores) ** 2`, `site matches "a.*" ? len(gpu_types) % nodes : [1, 2]`} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, hard bool) {
		e, err := Compile(text, hard)
		if err != nil || text == "" {
			return
		}
		value := e.Of(&model.Site{Name: "a"}, &cluster, model.Queue{Partition: "gpu"}, Now{})
		if !(math.Abs(value) <= 1e15) || hard && value != 0 && value != 1 {
			t.Errorf("got %v", value)
		}
	})
}

// FuzzFeatures checks that a constraint has no negation: one more feature never rules a node out.
func FuzzFeatures(f *testing.F) {
	f.Add("(a|b)&[c,a]")
	f.Add("a*2| b")
	f.Fuzz(func(t *testing.T, constraint string) {
		if hasFeatures([]string{"a"}, constraint) && !hasFeatures([]string{"a", "b"}, constraint) {
			t.Error("a will do, and a with b will not")
		}
	})
}

func TestExpressionsPastTheLimitsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("(", maxExpression+1): "want at most 2000 characters",
		"len(1..1000000000)":                 "write a range as a comparison",
		`len(repeat("a", 1000000000))`:       "the only functions are",
	} {
		if _, err := Compile(text, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v, want %q", text, err, want)
		}
	}
}
