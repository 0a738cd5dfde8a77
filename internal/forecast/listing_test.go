package forecast

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// listingAt returns what a poll would have shown of a history.
func listingAt(h History, now int64) Listing {
	l := listing(h.Cores, h.Cores)
	for i, p := range h.Jobs {
		if p.Submit <= now && now < p.End {
			j := Listed{Key: Key(i), Request: p.Request, Submit: time.Unix(p.Submit, 0)}
			if p.Start <= now {
				j.Start = time.Unix(p.Start, 0)
				l.Queues[0].Free -= p.Cores
			}
			l.Jobs = append(l.Jobs, j)
		}
	}
	return l
}

func TestItLearnsFromListingsWithGaps(t *testing.T) {
	h, s := steady(2500, wideWaits), NewSite(Options{})
	now := h.Jobs[100].Submit
	for ; now < h.Jobs[2400].Submit; now += minute {
		if now%day < 16*hour { // the laptop is closed at night
			s.Observe(time.Unix(now, 0), listingAt(h, now))
		}
	}
	at := time.Unix(now, 0)
	s.Observe(at, listingAt(h, now))
	r := Request{Queue: "batch", Cores: 16, Time: time.Hour, Owner: 3}
	between(t, "the wide median", s.Forecast(at, r).Median(), 2*time.Hour, 4*time.Hour)
	r.Cores = 1
	between(t, "the narrow median", s.Forecast(at, r).Median(), 5*time.Second, time.Minute)
	if held, judged := s.Coverage(); held < 0.92 || held > 0.98 || judged < 1000 {
		t.Errorf("%.3f of %d bounds held", held, judged)
	}
}

func TestAGapIsNotTakenForALongWait(t *testing.T) {
	s := NewSite(Options{})
	s.Observe(t0, listing(8, 8))
	s.Observe(t0.Add(time.Minute), listing(8, 8, Listed{Key: 1, Request: ask(1, time.Hour), Submit: t0.Add(time.Minute)}))
	later := t0.Add(9 * time.Hour)
	s.Submitted(later, 2, ask(1, time.Hour))
	s.Observe(later, listing(8, 8))
	if _, judged := s.Coverage(); judged != 0 || s.lesson(1).Outcome != withdrawn || s.lesson(1).Wait != 0 {
		t.Errorf("%d bounds were judged, and the lesson is %+v", judged, s.lesson(1))
	}
}

func TestAJobThatOutlivesItsBoundIsAMissAtOnce(t *testing.T) {
	s := NewSite(Options{})
	s.Observe(t0, listing(8, 8))
	s.Submitted(t0, 1, ask(1, time.Hour))
	s.Observe(t0.Add(time.Hour), listing(8, 8))
	if held, judged := s.Coverage(); held != 0 || judged != 1 {
		t.Errorf("%v of %d bounds held, want 0 of 1", held, judged)
	}
}

func TestARequeuedJobWaitsAgain(t *testing.T) {
	s, j := NewSite(Options{}), Listed{Key: 1, Request: ask(8, time.Hour), Submit: t0, Start: t0}
	s.Observe(t0, listing(8, 0, j))
	j.Start = time.Time{}
	s.Observe(t0.Add(time.Hour), listing(8, 8, j))
	if m := s.queue("batch").machine; m.waiting.jobs != 1 || m.runningCores != 0 {
		t.Errorf("%d jobs wait and %d cores run", m.waiting.jobs, m.runningCores)
	}
}

// Whatever a site is told, in whatever order, its odds are odds, and its sums return to nothing.
func TestNonsenseDoesNoHarm(t *testing.T) {
	var (
		instant = rapid.Custom(func(t *rapid.T) time.Time {
			if rapid.IntRange(0, 15).Draw(t, "absurd") == 15 {
				return rapid.SampledFrom([]time.Time{{}, time.Unix(0, 0), t0.AddDate(500, 0, 0)}).Draw(t, "time")
			}
			return t0.Add(seconds(rapid.Int64Range(0, hour).Draw(t, "time")))
		})
		number  = rapid.OneOf(rapid.IntRange(-1, 9), rapid.Int())
		name    = rapid.SampledFrom([]string{"", "batch", "gpu"})
		key     = rapid.Map(rapid.Uint64Range(0, 9), func(n uint64) Key { return Key(n) })
		request = rapid.Custom(func(t *rapid.T) Request {
			return Request{name.Draw(t, "queue"), number.Draw(t, "cores"), time.Duration(rapid.Int64().Draw(t, "limit")), rapid.Uint64Max(3).Draw(t, "owner")}
		})
		listed = rapid.Custom(func(t *rapid.T) Listed {
			return Listed{key.Draw(t, "key"), request.Draw(t, "request"), instant.Draw(t, "submit"), rapid.OneOf(instant, rapid.Just(time.Time{})).Draw(t, "start")}
		})
	)
	rapid.Check(t, func(t *rapid.T) {
		s := NewSite(Options{Shared: rapid.Bool().Draw(t, "shared")})
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(t *rapid.T) { s.Submitted(instant.Draw(t, "at"), key.Draw(t, "key"), request.Draw(t, "request")) },
			"start":  func(t *rapid.T) { s.Started(instant.Draw(t, "at"), key.Draw(t, "key")) },
			"leave":  func(t *rapid.T) { s.Left(instant.Draw(t, "at"), key.Draw(t, "key")) },
			"list": func(t *rapid.T) {
				size := Capacity{name.Draw(t, "queue"), number.Draw(t, "size"), number.Draw(t, "free")}
				s.Observe(instant.Draw(t, "at"), Listing{[]Capacity{size}, rapid.SliceOfN(listed, 0, 5).Draw(t, "jobs")})
			},
			"": func(t *rapid.T) {
				d := s.Forecast(instant.Draw(t, "at"), request.Draw(t, "request"))
				if p := d.Within(d.Bound()); math.IsNaN(p) || p < Confidence-1e-6 || p > 1 || d.Median() > d.Bound() || d.Typical() < 0 {
					t.Fatalf("median %v, typical %v, and %v within the bound of %v", d.Median(), d.Typical(), p, d.Bound())
				}
			},
		})
		for k := range Key(10) {
			s.Left(t0, k)
		}
		for _, q := range s.queues {
			if m := q.machine; m.waiting != (crowd{}) || m.runningCores != 0 || m.first != nil || len(m.releases)+len(m.likely)+s.running+s.listed+s.listedWaiting != 0 {
				t.Fatalf("something is left: %+v", m)
			}
		}
	})
}
