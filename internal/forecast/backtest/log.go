// Package backtest joins job logs to the forecaster: it turns a log into a history, and replays
// one to see what would have been forecast for each job.
package backtest

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/format/joblog"
)

// Log is a job log as the forecaster takes it. It holds no user's name.
type Log struct {
	forecast.History
	IDs     []joblog.JobID // of each of the history's jobs
	Skipped int            // jobs with no recorded wait or submit time
}

// Read reads the rest of a log. With an error, it also returns the jobs that came before it.
func Read(r *joblog.Reader) (*Log, error) {
	// Slurm's partitions mostly have their own nodes. The other logs describe one machine.
	log := &Log{History: forecast.History{Shared: r.Format != joblog.Sacct, Cores: r.Cores}}
	for {
		rec, err := r.Read()
		if errors.Is(err, io.EOF) {
			return log, nil
		} else if err != nil {
			return log, err
		}
		if rec.Submit < 0 || rec.Wait < 0 && rec.State != joblog.Waiting {
			log.Skipped++
			continue
		}
		log.Jobs, log.IDs = append(log.Jobs, past(&rec, r.Epoch)), append(log.IDs, rec.ID)
	}
}

func past(rec *joblog.Record, epoch int64) forecast.Past {
	const year = 365 * 86400 // keeps a nonsensical limit from overflowing
	p := forecast.Past{
		Request: forecast.Request{
			Queue: cmp.Or(rec.Queue, rec.Partition),
			Cores: max(rec.Cores, 0),
			Time:  time.Duration(min(max(rec.Limit, 0), year)) * time.Second,
			Owner: forecast.Hash(rec.User),
		},
		Submit: epoch + rec.Submit, Start: forecast.NotYet, End: forecast.NotYet,
	}
	switch turn := p.Submit + rec.Wait; rec.State {
	case joblog.Ended:
		p.Start, p.End = turn, turn+max(rec.Run, 0)
	case joblog.Running:
		p.Start = turn
	case joblog.Withdrawn:
		p.End = turn
	case joblog.Waiting, joblog.Held:
	}
	return p
}
