package forecast

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var t0 = time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)

func ask(cores int, limit time.Duration) Request {
	return Request{Queue: "batch", Cores: cores, Time: limit}
}

func listing(size, free int, jobs ...Listed) Listing {
	return Listing{Queues: []Capacity{{Queue: "batch", Cores: size, Free: free}}, Jobs: jobs}
}

func between(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

// steady returns the history of a queue that is never full, and where wait draws each job's wait.
func steady(n int, wait func(r Request, dice *rand.Rand) int64) History {
	dice := rand.New(rand.NewPCG(1, 2))
	h := History{Shared: true, Cores: 4096}
	for i := range n {
		r := Request{Queue: "batch", Cores: 1 << dice.IntN(5), Time: time.Hour, Owner: uint64(1 + i%20)}
		submit := t0.Unix() + int64(i-n-200)*300
		start := submit + wait(r, dice)
		h.Jobs = append(h.Jobs, Past{Request: r, Submit: submit, Start: start, End: start + 1 + dice.Int64N(hour)})
	}
	return h
}

// wideWaits makes jobs of 16 cores wait for 2 to 4 hours, and others for under a minute.
func wideWaits(r Request, dice *rand.Rand) int64 {
	if r.Cores == 16 {
		return 2*hour + dice.Int64N(2*hour)
	}
	return dice.Int64N(minute)
}

func TestANewSiteDoesAsItsQueueSays(t *testing.T) {
	for _, size := range []int{2, 64, 10_000} {
		for _, limit := range []time.Duration{2 * time.Minute, 20 * time.Minute, 12 * time.Hour} {
			t.Run(fmt.Sprint(size, " cores for ", limit), func(t *testing.T) {
				s, r := NewSite(Options{}), ask(size/2, 10*time.Minute)
				s.Observe(t0, listing(size, size))
				idle := s.Forecast(t0, r)
				between(t, "the idle median", idle.Median(), 0, 5*time.Second)
				between(t, "the idle bound", idle.Bound(), 0, time.Minute)
				if !idle.Thin() {
					t.Error("the forecast does not say that it rests on little history")
				}

				now := t0.Add(time.Minute)
				started := now.Add(-30 * time.Second)
				s.Observe(now, listing(size, 0, Listed{Key: 1, Request: ask(size, limit), Submit: started, Start: started}))
				left := limit - 30*time.Second
				between(t, "the full median", s.Forecast(now, r).Median(), left*85/100, left*115/100)

				now = now.Add(time.Minute)
				s.Observe(now, listing(size, size))
				between(t, "the median when idle again", s.Forecast(now, r).Median(), 0, 5*time.Second)
			})
		}
	}
}

func TestABurstDoesNotCountOnTheSameCores(t *testing.T) {
	s, r := NewSite(Options{}), ask(1, time.Hour)
	s.Observe(t0, listing(100, 100))
	for i := range 100 {
		between(t, fmt.Sprint("the median of job ", i), s.Forecast(t0, r).Median(), 0, 10*time.Second)
		s.Submitted(t0, Key(i), r)
	}
	between(t, "the median of one too many", s.Forecast(t0, r).Median(), 50*time.Minute, 70*time.Minute)

	// The scheduler has not got to them yet, and the listing leaves them out.
	s.Observe(t0.Add(time.Second), listing(100, 100))
	between(t, "the median after a listing", s.Forecast(t0.Add(time.Second), r).Median(), 50*time.Minute, 70*time.Minute)
}

func TestCoresAreNotCountedTwiceWhenAListingSeesAStartFirst(t *testing.T) {
	s := NewSite(Options{})
	s.Observe(t0, listing(8, 8))
	s.Submitted(t0, 1, ask(4, time.Hour))
	s.Observe(t0.Add(2*time.Second), listing(8, 4))
	s.Started(t0.Add(time.Second), 1)
	if free := s.queue("batch").machine.free(); free != 4 {
		t.Errorf("%d cores are free, want 4", free)
	}
}

func TestQueuesHaveTheirOwnCoresUnlessShared(t *testing.T) {
	blocker := Listed{Key: 1, Request: Request{Queue: "gpu", Cores: 8, Time: time.Hour}, Submit: t0, Start: t0}
	own, shared := NewSite(Options{}), NewSite(Options{Shared: true})
	own.Observe(t0, Listing{Queues: []Capacity{{"gpu", 8, 0}, {"batch", 8, 8}}, Jobs: []Listed{blocker}})
	shared.Observe(t0, Listing{Queues: []Capacity{{"gpu", 8, 0}}, Jobs: []Listed{blocker}})
	between(t, "the median on its own cores", own.Forecast(t0, ask(1, time.Hour)).Median(), 0, 5*time.Second)
	between(t, "the median on shared cores", shared.Forecast(t0, ask(1, time.Hour)).Median(), 50*time.Minute, 70*time.Minute)
}

func TestAPrivateSiteGoesByItsFreeCores(t *testing.T) {
	s, r := NewSite(Options{}), ask(64, time.Hour)
	s.Observe(t0, listing(1000, 600))
	roomy := s.Forecast(t0, r).Within(time.Minute)
	s.Observe(t0.Add(time.Minute), listing(1000, 3))
	full := s.Forecast(t0.Add(time.Minute), r).Within(time.Minute)
	if roomy < 0.7 || full > 0.4 {
		t.Errorf("the chance of starting in a minute is %.2f with room and %.2f without", roomy, full)
	}
}

func TestItLearnsWhatTheQueueDoesNotShow(t *testing.T) {
	h, s := steady(2000, wideWaits), NewSite(Options{})
	if n := s.Learn(h); n != 2000 {
		t.Errorf("it learnt from %d jobs, want 2000", n)
	}
	now := time.Unix(h.Jobs[1999].Submit+5*minute, 0)
	s.Observe(now, listingAt(h, now.Unix()))
	r := Request{Queue: "batch", Cores: 16, Time: time.Hour, Owner: 3}
	wide := s.Forecast(now, r)
	r.Cores = 1
	between(t, "the wide median", wide.Median(), 2*time.Hour, 4*time.Hour)
	between(t, "the narrow median", s.Forecast(now, r).Median(), 5*time.Second, time.Minute)
	if held, judged := s.Coverage(); held < 0.92 || held > 0.98 || judged < 1000 || wide.Thin() {
		t.Errorf("%.3f of %d bounds held, and the forecast rests on %d waits", held, judged, wide.Seen)
	}
}

func TestCancelledJobsAreCensored(t *testing.T) {
	// Half of the jobs would start at once and half after four hours, but nine in ten of those give up.
	h := steady(2000, func(_ Request, dice *rand.Rand) int64 { return 4 * hour * dice.Int64N(2) })
	for i := range h.Jobs {
		if p := &h.Jobs[i]; p.Start > p.Submit && i%10 != 3 {
			p.Start, p.End = NotYet, p.Submit+40*minute
		}
	}
	s, submissions := Replay(h, Options{})
	var chance float64
	for e := range submissions {
		if e.Job >= 1500 {
			chance += s.Forecast(e.At, h.Jobs[e.Job].Request).Within(time.Hour) / 500
		}
	}
	if chance < 0.4 || chance > 0.65 {
		t.Errorf("the chance of starting within an hour is %.2f, want about a half", chance)
	}
}

func TestLearningKeepsTheLiveQueue(t *testing.T) {
	s := NewSite(Options{})
	s.Observe(t0, listing(8, 4, Listed{Key: 1, Request: ask(4, time.Hour), Submit: t0, Start: t0}))
	s.Submitted(t0, 2, ask(3, time.Hour))
	h := steady(300, wideWaits)
	h.Jobs[299].Start, h.Jobs[299].End, h.Jobs[298].End = NotYet, NotYet, NotYet
	s.Learn(h)
	s.Learn(h)
	s.Learn(History{})

	if free, seen := s.queue("batch").machine.free(), s.Forecast(t0, ask(1, 0)).Seen; free != 1 || len(s.jobs) != 2 || seen != 299 {
		t.Errorf("got %d free cores, %d jobs and %d waits; want 1, 2 and 299", free, len(s.jobs), seen)
	}
	s.Observe(t0.Add(time.Minute), listing(8, 8))
	if len(s.jobs) != 1 || s.jobs[2] == nil {
		t.Errorf("got jobs %v, want only the one that the caller follows", s.jobs)
	}
}

func TestTheOrderOfAHistoryDoesNotMatter(t *testing.T) {
	sorted, shuffled := steady(300, wideWaits), steady(300, wideWaits)
	rand.New(rand.NewPCG(3, 4)).Shuffle(300, func(i, j int) { shuffled.Jobs[i], shuffled.Jobs[j] = shuffled.Jobs[j], shuffled.Jobs[i] })
	shuffled.Jobs = append(shuffled.Jobs, Past{Submit: 100, Start: 50, End: 200}, Past{Submit: -5})
	a, b := NewSite(Options{}), NewSite(Options{})
	if n, m := a.Learn(sorted), b.Learn(shuffled); n != m {
		t.Errorf("it learnt from %d jobs when sorted and %d when not", n, m)
	}
	want := a.Forecast(t0, ask(16, time.Hour)).Median()
	between(t, "the median", b.Forecast(t0, ask(16, time.Hour)).Median(), want*9/10, want*11/10)
}

// crowded returns a site with so many jobs running and as many waiting, and the listing that shows them.
func crowded(n int) (*Site, Listing) {
	dice := rand.New(rand.NewPCG(5, 6))
	var jobs []Listed
	size := 4
	for i := range 2 * n {
		j := Listed{Key: Key(i), Request: ask(1+dice.IntN(32), seconds(hour+dice.Int64N(day))), Submit: t0.Add(-seconds(dice.Int64N(hour)))}
		if j.Owner = dice.Uint64N(200); i < n {
			j.Start, size = j.Submit, size+j.Cores
		}
		jobs = append(jobs, j)
	}
	s, l := NewSite(Options{}), listing(size, 4, jobs...)
	s.Observe(t0, l)
	return s, l
}

func TestAForecastAllocatesNothing(t *testing.T) {
	s, _ := crowded(100)
	if n := testing.AllocsPerRun(10, func() {
		d := s.Forecast(t0, ask(16, time.Hour))
		_, _, _ = d.Bound(), d.Typical(), d.Given(time.Minute).Within(time.Hour)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
