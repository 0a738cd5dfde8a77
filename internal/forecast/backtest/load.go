package backtest

import (
	"fmt"
	"io"
	"time"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/model"
)

// Load reads a whole log, which may hold no job, and says what it had to leave out. The name is for
// messages, and the zone is that of sacct's times.
func Load(name string, in io.Reader, zone *time.Location) (log *Log, notices []string, err error) {
	r, err := joblog.NewReader(name, in, zone)
	if err != nil {
		return nil, nil, err
	}
	if log, err = Read(r); err != nil {
		return nil, nil, err
	}
	for _, bad := range r.BadLines {
		notices = append(notices, fmt.Sprintf("%s:%d: %s", name, bad.Line, bad.Cause))
	}
	if r.BadLineCount > 0 {
		notices = append(notices, fmt.Sprintf("%s: skipped %s", name, model.Count(r.BadLineCount, "bad line")))
	}
	if log.Skipped > 0 {
		notices = append(notices, fmt.Sprintf("%s: skipped %s with no recorded wait", name, model.Count(log.Skipped, "job")))
	}
	return log, notices, nil
}

// NoWaits is the error for a log that holds nothing to learn from.
func NoWaits(name string) error {
	return &model.InvalidError{File: name, Msg: "no job has a recorded wait"}
}
