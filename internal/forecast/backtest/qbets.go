package backtest

import (
	"iter"
	"time"

	"github.com/berth/berth/internal/forecast"
)

// QBETS replays a history to the baseline model, and yields a row for each job in order of submission.
func QBETS(h forecast.History) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var q forecast.QBETS
		bounds := make([]time.Duration, len(h.Jobs))
		for e := range h.Events() {
			switch p := &h.Jobs[e.Job]; e.Kind {
			case forecast.Submit:
				bounds[e.Job] = q.Bound(p.Request)
				row := Row{Job: e.Job, Bound: bounds[e.Job], QuarterHour: q.Within(p.Request, 15*time.Minute), Hour: q.Within(p.Request, time.Hour)}
				if !yield(row) {
					return
				}
			case forecast.Start:
				wait := time.Duration(p.Start-p.Submit) * time.Second
				q.Add(p.Request, wait, wait > bounds[e.Job])
			default:
			}
		}
	}
}
