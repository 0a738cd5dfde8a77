package joblog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// ErrNoSize is wrapped by Load's error when neither the log nor the options give the machine's size.
var ErrNoSize = errors.New("the log does not say how many cores the machine has")

// Job is a job to replay, in whole seconds. Submit counts from the log's first kept job.
type Job struct {
	ID                 JobID
	Submit, Run, Limit int64
	Cores              int
}

// Options say how much of a log to load, and for what machine.
type Options struct {
	Cores int // overrides or supplies the machine's size
	Days  int // keep the jobs submitted less than so many days after the first; 0 keeps all
}

// Log is a workload to replay.
type Log struct {
	Name, Format string
	Cores        int
	Jobs         []Job // by Submit, and otherwise in the file's order
	Dropped      []Drop
	BadLines     []BadLine // the first few
	BadLineCount int
}

// Drop counts the jobs that can't be replayed for one reason.
type Drop struct {
	Reason string
	Count  int
}

// Load reads the jobs of a log that can be replayed, with each run cut to its requested time.
// It reads sacct's times as UTC, so that the result is the same everywhere.
func Load(path string, o Options) (*Log, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := NewReader(path, f, nil)
	if err != nil {
		return nil, err
	}
	log := &Log{Name: Name(path), Format: r.Format, Cores: cmp.Or(o.Cores, r.Cores)}
	if log.Cores <= 0 {
		return nil, fmt.Errorf("%s: %w", path, ErrNoSize)
	}
	for {
		rec, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		log.add(&rec)
	}
	log.BadLines, log.BadLineCount = r.BadLines, r.BadLineCount
	if len(log.Jobs) == 0 {
		return nil, &model.InvalidError{File: path, Msg: log.whyEmpty()}
	}

	bySubmit := func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) }
	if !slices.IsSortedFunc(log.Jobs, bySubmit) {
		slices.SortStableFunc(log.Jobs, bySubmit)
	}
	first := log.Jobs[0].Submit
	for i := range log.Jobs {
		if log.Jobs[i].Submit -= first; o.Days > 0 && log.Jobs[i].Submit/86400 >= int64(o.Days) {
			log.Jobs = slices.Clone(log.Jobs[:i]) // frees the rest
			break
		}
	}
	return log, nil
}

// Name returns a file's base name without its extensions.
func Name(path string) string {
	base := filepath.Base(path)
	name, _, _ := strings.Cut(base, ".")
	return cmp.Or(name, base)
}

func (l *Log) add(rec *Record) {
	reason := unfit(rec, l.Cores)
	if reason == "" {
		if len(l.Jobs) == cap(l.Jobs) { // append grows a long slice in small steps, which copies it far more often
			l.Jobs = slices.Grow(l.Jobs, len(l.Jobs))
		}
		l.Jobs = append(l.Jobs, Job{ID: rec.ID, Submit: rec.Submit, Run: min(rec.Run, rec.Limit), Limit: rec.Limit, Cores: rec.Cores})
		return
	}
	if i := slices.IndexFunc(l.Dropped, func(d Drop) bool { return d.Reason == reason }); i >= 0 {
		l.Dropped[i].Count++
	} else {
		l.Dropped = append(l.Dropped, Drop{Reason: reason, Count: 1})
	}
}

// unfit says why a job can't be replayed on so many cores, if it can't.
func unfit(rec *Record, cores int) string {
	switch {
	case rec.State == Withdrawn:
		return "cancelled in the queue"
	case rec.State != Ended:
		return "not finished"
	case max(rec.Cores, rec.Allocated) > cores:
		return "wider than the machine"
	case rec.Cores <= 0:
		return "no cores"
	case rec.Run <= 0:
		return "no run time"
	case rec.Limit <= 0:
		return "no requested time"
	case rec.Submit < 0:
		return "no submit time"
	}
	return ""
}

func (l *Log) whyEmpty() string {
	var b strings.Builder
	b.WriteString("no job to replay")
	for _, d := range l.Dropped {
		fmt.Fprintf(&b, "; %s: %d", d.Reason, d.Count)
	}
	if l.BadLineCount > 0 {
		fmt.Fprintf(&b, "; %s, such as line %d: %s", model.Count(l.BadLineCount, "bad line"), l.BadLines[0].Line, l.BadLines[0].Cause)
	}
	return b.String()
}
