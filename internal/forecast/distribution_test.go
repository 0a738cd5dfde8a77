package forecast

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var anyDistribution = rapid.Custom(func(t *rapid.T) Distribution {
	d := Distribution{
		plan:  around(rapid.Int64Range(0, week).Draw(t, "planned")),
		trust: rapid.Float32Range(0, 0.95).Draw(t, "trust"),
		tail:  rapid.Float32Range(0.003, 0.28).Draw(t, "tail"),
	}
	survival := float32(1)
	for k := range d.curve {
		survival *= 1 - rapid.Float32Range(0.001, 0.5).Draw(t, "hazard")
		d.curve[k] = survival
	}
	return d
})

func TestQuantileInvertsWithin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := anyDistribution.Draw(t, "d").Given(seconds(rapid.Int64Range(0, day).Draw(t, "waited")))
		p := rapid.Float64Range(0.01, 0.99).Draw(t, "p")
		q := d.Quantile(p)
		if at, before := d.Within(q), d.Within(q-time.Second); at < p-1e-6 || before > p+1e-6 {
			t.Fatalf("the quantile is %v, with a chance of %v, and %v a second before", q, at, before)
		}
	})
}

func TestGivenFollowsBayes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := anyDistribution.Draw(t, "d")
		waited, more := seconds(rapid.Int64Range(1, day).Draw(t, "waited")), seconds(rapid.Int64Range(0, day).Draw(t, "more"))
		want := (d.Within(waited+more) - d.Within(waited)) / (1 - d.Within(waited))
		if got := d.Given(waited).Within(more); math.Abs(got-want) > 1e-6 {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestTypicalIsAboutTheGeometricMean(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := anyDistribution.Draw(t, "d").Given(seconds(rapid.Int64Range(0, hour).Draw(t, "waited")))
		const n = 500
		var want float64
		for i := range n {
			want += logTime(d.Quantile((float64(i)+0.5)/n).Seconds()) / n
		}
		if got := logTime(d.Typical().Seconds()); math.Abs(got-want) > 0.5 {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestDistributionsAtTheirEdges(t *testing.T) {
	for name, d := range map[string]Distribution{
		"zero":       {},
		"ages later": NewSite(Options{}).Forecast(t0, Request{}).Given(Never),
	} {
		if d.Bound() != 0 || d.Typical() != 0 || d.Within(0) != 1 || d.Quantile(math.NaN()) != 0 {
			t.Errorf("%s: bound %v, typical %v, and a chance of %v", name, d.Bound(), d.Typical(), d.Within(0))
		}
	}
	unknown := NewSite(Options{}).Forecast(t0, ask(4, time.Hour))
	between(t, "the bound at a site that was never seen", unknown.Bound(), time.Hour, 30*24*time.Hour)
	between(t, "what is left after a month", unknown.Given(30*24*time.Hour).Median(), time.Hour, Never)
}

func TestEachBinEndsAtItsEdge(t *testing.T) {
	for k, edge := range edges {
		if at, after := int(binOf(edge)), int(binOf(edge+1)); at != k || after != min(k+1, bins-1) {
			t.Errorf("%d s is in bin %d, and a second more in bin %d", edge, at, after)
		}
	}
	if binOf(-1) != 0 || binOf(math.MaxInt64) != bins-1 {
		t.Error("a wait beyond the edges is in the wrong bin")
	}
}
