package forecast

import (
	"testing"
	"time"
)

func TestJobsThatCameBeforeTheFirstListingKeepTheirOrder(t *testing.T) {
	now, s := time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC), NewSite(Options{})
	whole := func(limit time.Duration) Request { return Request{Queue: "batch", Cores: 16, Time: limit} }
	s.Measured(now.Add(-time.Hour), []Capacity{{"batch", 16, 16}})
	s.Submitted(now, 101, whole(time.Hour))
	s.Submitted(now, 102, whole(time.Hour))
	s.Observe(now, Listing{Queues: []Capacity{{"batch", 16, 0}}, Jobs: []Listed{
		{Key: 1, Request: whole(2 * time.Hour), Submit: now, Start: now},
		{Key: 2, Request: whole(3 * time.Hour), Submit: now.Add(-time.Minute)},
	}})

	for i, d := range []Distribution{s.Again(now, 101, whole(time.Hour)), s.Again(now, 102, whole(time.Hour)), s.Forecast(now, whole(time.Hour))} {
		if want := time.Duration(5+i) * time.Hour; (d.Median() - want).Abs() > want/12 {
			t.Errorf("job %d waits for %v, want about %v", i+1, d.Median(), want)
		}
	}
}
