package pilot

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/berth/berth/internal/model"
)

func TestARunnerStartsOnlyWhatEveryReadableRecordClaims(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var tasks model.Tasks
		for _, p := range rapid.SliceOf(rapid.IntRange(0, 60)).Draw(t, "tasks") {
			tasks.Add(model.Span{From: p, To: p + 3})
		}
		r, lanes := NewRota(tasks), rapid.IntRange(1, 4).Draw(t, "lanes")
		var durable, latest model.Progress // the second may still be on its way to the disk
		var running, started []int
		writing, results := -1, 0
		write := func(p *model.Progress) {
			if p.Next < latest.Next || p.Reach < p.Next || p.Limit != nil && p.Reach > *p.Limit ||
				latest.Limit != nil && (p.Limit == nil || *p.Limit > *latest.Limit) {
				t.Fatalf("after %+v comes %+v", latest, p)
			}
			latest, results = *p, results+len(p.Done)
		}
		finish := func(t *rapid.T) {
			if len(running) > 0 {
				took := rapid.SampledFrom([]time.Duration{0, 100 * time.Millisecond, time.Hour}).Draw(t, "took")
				r.Finish(model.TaskResult{Task: running[0]}, took)
				running = running[1:]
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"finish": finish,
			"recall": func(t *rapid.T) { r.HandBack(rapid.IntRange(0, 200).Draw(t, "from")) },
			"take": func(t *rapid.T) {
				if len(running) == lanes {
					return
				}
				if p, ok := r.Take(); ok && p >= min(durable.Reach, latest.Reach) {
					t.Fatalf("%d was started after %+v and %+v", p, durable, latest)
				} else if ok {
					running, started = append(running, p), append(started, p)
				}
			},
			"write": func(*rapid.T) {
				if writing >= 0 {
					r.Allow(writing)
					durable, writing = latest, -1
				} else if p, claimed := r.Report(lanes, time.Second); p != nil {
					write(p)
					writing = claimed
				}
			},
		})
		for len(running) > 0 {
			finish(t)
		}
		write(r.Last())
		before, _ := tasks.Split(latest.Next)
		if !slices.Equal(slices.Collect(before.All()), started) || results != len(started) || latest.Reach != latest.Next {
			t.Fatalf("it started %v, gave %d results, and ended with %+v", started, results, latest)
		}
	})
}

func TestTheClaimFollowsThePaceOfTheTasks(t *testing.T) {
	for took, want := range map[time.Duration]int{time.Hour: 0, time.Second: 0, 100 * time.Millisecond: 6, time.Millisecond: 600, 0: maxAhead} {
		r := NewRota(model.Tasks{{From: 100, To: 100_000}})
		reach := func() int {
			p, claimed := r.Report(2, 300*time.Millisecond)
			r.Allow(claimed)
			return p.Reach
		}
		if got := reach(); got != 102 {
			t.Errorf("the first claim reaches to %d", got)
		}
		r.Take()
		r.Take()
		r.Finish(model.TaskResult{}, took)
		if got := reach() - 103; got != want {
			t.Errorf("after a task of %v it claims %d more than it is starting, want %d", took, got, want)
		}
		if r.Take(); want > 0 && reach() != 103 {
			t.Errorf("after a task of %v the claim stays ahead of tasks that go on", took)
		}
		if p, _ := r.Report(2, time.Second); p != nil {
			t.Errorf("with no news it writes %+v", p)
		}
	}
}
