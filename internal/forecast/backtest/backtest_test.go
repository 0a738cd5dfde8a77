package backtest

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/format/joblog"
)

const epoch = 1_800_000_000

var models = map[string]func(forecast.History) iter.Seq[Row]{
	"qbets":  QBETS,
	"hazard": func(h forecast.History) iter.Seq[Row] { return Hazard(h, forecast.Options{Seed: 1}) },
}

func madeUpJob(dice *rand.Rand, submit int64) forecast.Past {
	return forecast.Past{Submit: submit, Request: forecast.Request{
		Queue: []string{"short", "long"}[dice.IntN(2)], Cores: 1 << dice.IntN(6),
		Time: time.Duration(1+dice.IntN(4)) * time.Hour, Owner: 1 + dice.Uint64N(40),
	}}
}

// madeUp returns the history of a busy machine that serves its jobs in turn. Its times are whole
// minutes, so that many events share a second.
func madeUp(n int) forecast.History {
	dice := rand.New(rand.NewPCG(1, 2))
	h := forecast.History{Shared: true, Cores: 64}
	freeAt := make([]int64, h.Cores)
	for submit, turn := int64(epoch), int64(0); len(h.Jobs) < n; submit += 60 * dice.Int64N(45) {
		p := madeUpJob(dice, submit)
		slices.Sort(freeAt)
		turn = max(turn, submit, freeAt[p.Cores-1])
		p.Start, p.End = turn, turn+60*dice.Int64N(int64(p.Time.Minutes()))
		for i := range p.Cores {
			freeAt[i] = p.End
		}
		h.Jobs = append(h.Jobs, p)
	}
	return h
}

// scramble changes all that was unknown when a job was submitted.
func scramble(h forecast.History, cut int) forecast.History {
	dice, now := rand.New(rand.NewPCG(3, uint64(cut))), h.Jobs[cut].Submit
	h.Jobs = slices.Clone(h.Jobs)
	for i := range h.Jobs {
		p := &h.Jobs[i]
		if p.Submit > now {
			*p = madeUpJob(dice, now+1+dice.Int64N(86400))
			p.Start = now
		}
		if p.Start >= now {
			p.Start = max(now, p.Submit) + 600*dice.Int64N(3)
			p.End = p.Start + 600*dice.Int64N(3)
			if dice.IntN(4) == 0 {
				p.Start = forecast.NotYet
			}
		} else if p.End >= now {
			p.End = now + 600*dice.Int64N(3)
		}
	}
	return h
}

func TestForecastsKnowNothingOfTheFuture(t *testing.T) {
	h := madeUp(500)
	for name, model := range models {
		want := slices.Collect(model(h))
		for _, cut := range []int{0, 30, 171, 250, 333, 450} {
			got := slices.Collect(model(scramble(h, cut)))
			if !slices.Equal(got[:cut+1], want[:cut+1]) {
				t.Errorf("%s: changing what came after job %d changed a forecast before it", name, cut)
			}
			if slices.Equal(got, want) {
				t.Errorf("%s: changing what came after job %d changed nothing", name, cut)
			}
		}
	}
}

func score(h forecast.History, rows iter.Seq[Row]) Score {
	s := Scorer{History: h, Skip: 200}
	for row := range rows {
		s.Add(row)
	}
	return s.Score()
}

func TestHazardIsAsHonestAsQBETSAndSharper(t *testing.T) {
	h := madeUp(3000)
	got, baseline := score(h, models["hazard"](h)), score(h, QBETS(h))
	if got.Coverage < 0.94 || got.Pinball > 0.8*baseline.Pinball || got.Brier > 0.5*baseline.Brier {
		t.Errorf("got %+v, against %+v", got, baseline)
	}
}

func TestAPrivateSiteGetsHonestOdds(t *testing.T) {
	h := madeUp(6000)
	for i := range h.Jobs {
		h.Jobs[i].Hidden = h.Jobs[i].Owner%4 != 0
	}
	got := score(h, models["hazard"](h))
	h.Jobs = slices.DeleteFunc(h.Jobs, func(p forecast.Past) bool { return p.Hidden })
	baseline := score(h, QBETS(h))
	if got.Jobs != baseline.Jobs || math.Abs(got.Coverage-forecast.Confidence) > 0.02 || got.Brier > 0.8*baseline.Brier {
		t.Errorf("got %+v, against %+v", got, baseline)
	}
}

func TestTheScoreCountsEachBurstOnce(t *testing.T) {
	job := func(owner uint64, submit, start int64) forecast.Past {
		return forecast.Past{Request: forecast.Request{Cores: 1, Owner: owner}, Submit: submit, Start: start}
	}
	s := Scorer{Skip: 1, History: forecast.History{Jobs: []forecast.Past{
		job(1, 0, 0),                 // skipped
		job(1, 599, 599),             // of the same burst
		job(2, 600, forecast.NotYet), // cancelled
		job(1, 1199, 1199+9),         // within its bound
		job(3, 1200, 1200+10_000-1),  // beyond it
	}}}
	if got := s.Score(); got != (Score{}) {
		t.Errorf("with no rows, got %+v", got)
	}
	for i := range s.History.Jobs {
		s.Add(Row{Job: i, Bound: 99 * time.Second, QuarterHour: 0.8})
	}
	got := s.Score()
	pinball, brier := (0.05*math.Log(10)+0.95*math.Log(100))/2, (0.2*0.2+0.8*0.8)/2
	if s.Bursts != 4 || got.Jobs != 2 || got.Coverage != 0.5 || math.Abs(got.Pinball-pinball)+math.Abs(got.Brier-brier) > 1e-9 {
		t.Errorf("got %+v in %d bursts, want a pinball loss of %v and a Brier score of %v", got, s.Bursts, pinball, brier)
	}
}

func TestReadKeepsWhatBecameOfEachJob(t *testing.T) {
	const text = `; MaxProcs: 8
; UnixStartTime: 1000
1 0 5 60 2 -1 -1 2 100 -1 1 7 -1 -1 3 -1 -1 -1
2 10 20 -1 -1 -1 -1 4 100 -1 5 7 -1 -1 3 -1 -1 -1
3 20 -1 60 2 -1 -1 2 100 -1 1 7 -1 -1 3 -1 -1 -1
`
	r, err := joblog.NewReader("a.swf", strings.NewReader(text), time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	log, err := Read(r)
	if err != nil {
		t.Fatal(err)
	}
	request := func(cores int) forecast.Request {
		return forecast.Request{Queue: "3", Cores: cores, Time: 100 * time.Second, Owner: forecast.Hash("7")}
	}
	want := []forecast.Past{
		{Request: request(2), Submit: 1000, Start: 1005, End: 1065},
		{Request: request(4), Submit: 1010, Start: forecast.NotYet, End: 1030},
	}
	if !slices.Equal(log.Jobs, want) || log.Skipped != 1 || log.Cores != 8 || !log.Shared {
		t.Errorf("got %+v, want the jobs %+v", log, want)
	}
}
