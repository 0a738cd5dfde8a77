package backtest

import (
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/forecast"
)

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
