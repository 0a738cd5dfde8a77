package backtest

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/forecast"
)

func TestRankMatchesTheTablesOfToleranceLimits(t *testing.T) {
	// The longest of 59 waits will do, the second longest of 93, the third of 124 and the fourth of 153.
	for n, want := range map[int]int{1: 1, 59: 59, 92: 92, 93: 92, 123: 122, 124: 122, 153: 150} {
		if got := rank(n); got != want {
			t.Errorf("rank(%d) = %d, want %d", n, got, want)
		}
	}
}

func TestARunOfMissesCutsTheHistory(t *testing.T) {
	var s series
	for i := range 200 {
		s.add(int64(i), i%3 > 0)
	}
	if s.add(1000, true); len(s.sorted) != 201 {
		t.Fatalf("after two misses in a row, %d waits are left", len(s.sorted))
	}
	if s.add(1000, true); len(s.sorted) != leastWaits || s.sorted[0] != 143 {
		t.Errorf("after three, the waits are %v", s.sorted)
	}
}

func TestWithinIsWilsonsLowerLimit(t *testing.T) {
	var s series
	for i := range int64(100) {
		s.add(1+i, false)
	}
	if half, none := s.within(50), s.within(0); math.Abs(half-0.4188) > 1e-4 || none != 0 {
		t.Errorf("got %v for 50 of 100, and %v for none", half, none)
	}
}

func TestQBETSTellsRequestedTimesApart(t *testing.T) {
	var h forecast.History
	for i := range int64(200) {
		limit, wait := 10*time.Minute, int64(5)
		if i%2 == 1 {
			limit, wait = 24*time.Hour, 2000
		}
		h.Jobs = append(h.Jobs, forecast.Past{Request: forecast.Request{Time: limit}, Submit: 3600 * i, Start: 3600*i + wait, End: forecast.NotYet})
	}
	rows := slices.Collect(QBETS(h))
	for job, want := range map[int]time.Duration{0: 24 * time.Hour, 20: 2000 * time.Second, 198: 5 * time.Second, 199: 2000 * time.Second} {
		if got := rows[job].Bound; got != want {
			t.Errorf("job %d has a bound of %v, want %v", job, got, want)
		}
	}
}
