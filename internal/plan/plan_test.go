package plan

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestPoliciesChoose(t *testing.T) {
	options := []Option{
		{Cores: 64, Free: 0, Queued: Backlog{Cores: 640, CoreHours: 6400}},
		{Cores: 1024, Free: 512},
		{Cores: 16, Free: 16},
	}
	p := &Planner{Strategy: model.DefaultStrategy()}
	for policy, want := range map[model.Policy]int{model.Isolated: 0, model.LeastLoaded: 2, model.Rank: 1, model.Race: 2} {
		if got := p.Choose(policy, options, 8); got != want {
			t.Errorf("%s chose %d, want %d", policy, got, want)
		}
	}
	if p.Weights = (model.Weights{Backlog: 1, Cores: 0.01}); p.Choose(model.Rank, options[:2], 8) != 1 {
		t.Error("a long backlog does not lower the rank")
	}
}

func TestBackoffDoublesUpToItsCeiling(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: time.Second, 1: time.Second, 3: 4 * time.Second, 1000: time.Minute} {
		if got := Reconnect.After(failures); got != want {
			t.Errorf("after %d failures: %s, want %s", failures, got, want)
		}
	}
}

func TestPollsAreNeverCloserThanTheSiteAllows(t *testing.T) {
	for _, c := range []struct {
		quiet time.Duration
		bids  int
		want  time.Duration
	}{{0, 1, time.Minute}, {3 * time.Minute, 1, 3 * time.Minute}, {time.Hour, 1, 10 * time.Minute}, {0, 500, 5 * time.Minute}} {
		if got := PollEvery(time.Minute, c.quiet, c.bids); got != c.want {
			t.Errorf("quiet for %s with %d bids: %s, want %s", c.quiet, c.bids, got, c.want)
		}
	}
}
