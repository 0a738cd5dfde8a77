package forecast

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func marshal(tb testing.TB, s *Site) []byte {
	tb.Helper()
	data, err := s.MarshalBinary()
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestASavedSiteCarriesOn(t *testing.T) {
	h, s := steady(400, wideWaits), NewSite(Options{Seed: 7})
	play := func(s *Site, from, to int) {
		for now := h.Jobs[from].Submit; now < h.Jobs[to].Submit; now += 100 {
			s.Observe(time.Unix(now, 0), listingAt(h, now))
		}
	}
	play(s, 0, 300)
	var restored Site
	if err := restored.UnmarshalBinary(marshal(t, s)); err != nil {
		t.Fatal(err)
	}
	play(s, 300, 399)
	play(&restored, 300, 399)
	if !bytes.Equal(marshal(t, s), marshal(t, &restored)) || s.Forecast(t0, ask(16, 0)) != restored.Forecast(t0, ask(16, 0)) {
		t.Error("the restored site went its own way")
	}
}

func fullest() *Site {
	s, _ := crowded(maxJobs + 1000)
	s.lessons, s.Opened = make([]lesson, maxLessons), maxLessons
	for i := range 2 * maxQueues {
		s.Forecast(t0, Request{Queue: string(rune(i)) + strings.Repeat("q", 1000)})
	}
	return s
}

func TestSavedStateIsBounded(t *testing.T) {
	data := marshal(t, fullest())
	if len(data) > 8e6 {
		t.Errorf("%d bytes", len(data))
	}
	if err := new(Site).UnmarshalBinary(data); err != nil {
		t.Error(err)
	}
}

func TestDamagedStateIsRefused(t *testing.T) {
	s, _ := crowded(5)
	good := marshal(t, s)
	altered := func(i int) []byte {
		data := slices.Clone(good)
		data[i]++
		return data
	}
	poisoned := NewSite(Options{})
	poisoned.Mean[3][3] = float32(math.NaN())
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":        {nil, "another kind"},
		"weights":      {shippedWeights, "another kind"},
		"newer":        {altered(len(siteMagic)), "this Berth reads format"},
		"a wrong byte": {altered(len(good) / 2), "damaged"},
		"cut short":    {good[:len(good)-100], "damaged"},
		"not a number": {marshal(t, poisoned), "damaged"},
	} {
		if err := s.UnmarshalBinary(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	if !bytes.Equal(marshal(t, s), good) {
		t.Error("a failed load changed the site")
	}
}

func TestTheShippedWeightsFitTheNetwork(t *testing.T) {
	if err := new(Weights).UnmarshalBinary(shippedWeights); err != nil {
		t.Errorf("%v; make them again as docs/forecasting.md says", err)
	}
}
