package forecast

import (
	"math"
	"testing"
	"time"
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

func TestASitesQBETSFollowsItsWaitsAndIsSaved(t *testing.T) {
	s, r := NewSite(Options{}), Request{Queue: "batch", Cores: 1, Time: time.Hour}
	at := time.Unix(1e9, 0)
	for i := range Key(100) {
		s.Submitted(at, i, r)
		at = at.Add(time.Duration(1+i*37%100) * time.Second)
		s.Started(at, i)
		s.Left(at, i)
		if i == 10 {
			s.QBETS() // so that it has to carry on from there
		}
	}
	data, err := s.MarshalBinary()
	loaded := NewSite(Options{})
	if err != nil || loaded.UnmarshalBinary(data) != nil {
		t.Fatal("the site was not saved")
	}
	got, again := s.QBETS().Within(r, 50*time.Second), loaded.QBETS().Within(r, 50*time.Second)
	if got < 0.35 || got > 0.5 || again != got {
		t.Errorf("half of the waits were that short; got %v, and %v once saved", got, again)
	}
}
