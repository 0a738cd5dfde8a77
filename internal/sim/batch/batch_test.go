package batch

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type arrival struct {
	submit, run, limit int64
	cores              int
}

// replay returns when each job starts, and when conservative backfilling first promised it a start.
func replay(t *testing.T, cores int, d Discipline, arrivals []arrival) (starts, promised []int64) {
	t.Helper()
	var running []*Job // in order of starting
	starts = slices.Repeat([]int64{-1}, len(arrivals))
	m := New(cores, d, func(j *Job) { running, starts[j.Ref] = append(running, j), j.Start })
	for now, next := int64(0), 0; next < len(arrivals) || len(running) > 0; now++ {
		for i := 0; i < len(running); i++ {
			if j := running[i]; j.Start+arrivals[j.Ref].run == now {
				running = slices.Delete(running, i, i+1)
				m.Remove(now, j)
				i--
			}
		}
		for ; next < len(arrivals) && arrivals[next].submit == now; next++ {
			j := &Job{Cores: arrivals[next].cores, Limit: arrivals[next].limit, Ref: next}
			m.Submit(now, j)
			promised = append(promised, j.reserved)
		}
		if m.Free() < 0 {
			t.Fatalf("%s: %d cores are free at %d", d, m.Free(), now)
		}
	}
	return starts, promised
}

func TestDisciplinesDiffer(t *testing.T) {
	// The fourth job would delay the third but not the second; the fifth delays nobody.
	jobs := []arrival{{0, 10, 10, 3}, {0, 10, 10, 2}, {0, 10, 10, 4}, {0, 30, 30, 1}, {0, 5, 5, 1}}
	for d, want := range map[Discipline][]int64{
		FCFS:         {0, 10, 20, 30, 30},
		EASY:         {0, 10, 30, 0, 10},
		Conservative: {0, 10, 20, 30, 0},
	} {
		if got, _ := replay(t, 4, d, jobs); !slices.Equal(got, want) {
			t.Errorf("%s starts the jobs at %v, want %v", d, got, want)
		}
	}
}

func randomArrivals(seed uint64, overrun int64) []arrival {
	random := rand.New(rand.NewPCG(seed, 0))
	jobs := make([]arrival, 80)
	var at int64
	for i := range jobs {
		at += random.Int64N(8)
		limit := 1 + random.Int64N(40)
		jobs[i] = arrival{at, 1 + random.Int64N(limit+overrun), limit, 1 + random.IntN(8)}
	}
	return jobs
}

func TestConservativeKeepsEveryPromise(t *testing.T) {
	for seed := range uint64(200) {
		starts, promised := replay(t, 8, Conservative, randomArrivals(seed, 0))
		for i := range starts {
			if starts[i] < 0 || starts[i] > promised[i] {
				t.Fatalf("seed %d: job %d was promised %d, and started at %d", seed, i, promised[i], starts[i])
			}
		}
	}
}

func TestEveryJobStartsThoughSomeOverrun(t *testing.T) {
	for _, d := range []Discipline{FCFS, EASY, Conservative} {
		for seed := range uint64(100) {
			if starts, _ := replay(t, 8, d, randomArrivals(seed, 5)); slices.Contains(starts, -1) {
				t.Fatalf("%s, seed %d: job %d never started", d, seed, slices.Index(starts, -1))
			}
		}
	}
}

func TestPauseHoldsJobsAndCancellingFreesTheQueue(t *testing.T) {
	for _, d := range []Discipline{FCFS, EASY, Conservative} {
		m := New(4, d, func(*Job) {})
		first, wide, last := &Job{Cores: 2, Limit: 50}, &Job{Cores: 4, Limit: 50}, &Job{Cores: 2, Limit: 500}
		m.Pause()
		for _, j := range []*Job{first, wide, last} {
			m.Submit(0, j)
		}
		m.Resume(100)
		if first.Start != 100 || wide.Running() || last.Running() {
			t.Errorf("%s: after the pause: %+v, %+v, %+v", d, first, wide, last)
		}
		if m.Remove(110, wide); last.Start != 110 || len(m.Waiting()) != 0 {
			t.Errorf("%s: after the cancellation: %+v", d, last)
		}
	}
}
