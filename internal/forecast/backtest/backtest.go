package backtest

import (
	"iter"
	"time"

	"github.com/berth/berth/internal/forecast"
)

// Row is what was forecast for one job, from what was known when it was submitted.
type Row struct {
	Job               int           // its index in the history
	Bound             time.Duration // at forecast.Confidence
	QuarterHour, Hour float64       // the chances of starting within them
}

// Hazard replays a history to Berth's own model, and yields a row for each job in order of submission.
func Hazard(h forecast.History, o forecast.Options) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		site, submissions := forecast.Replay(h, o)
		for e := range submissions {
			d := site.Forecast(e.At, h.Jobs[e.Job].Request)
			if !yield(Row{Job: e.Job, Bound: d.Bound(), QuarterHour: d.Within(15 * time.Minute), Hour: d.Within(time.Hour)}) {
				return
			}
		}
	}
}
