package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
	"github.com/berth/berth/internal/sim/report"
)

// Study is a scenario with its jobs loaded, and the report that its results go into.
type Study struct {
	Setup
	Report  report.Report
	Notices []string // about the lines of the logs that could not be read
}

// LoadError says which of a scenario's workloads could not be loaded.
type LoadError struct {
	Workload *scenario.Workload
	Err      error
}

func (e *LoadError) Error() string { return e.Err.Error() }
func (e *LoadError) Unwrap() error { return e.Err }

// NewStudy reads a scenario's logs, and makes up its synthetic jobs.
func NewStudy(s *scenario.Scenario) (*Study, error) {
	study := &Study{
		Setup:  Setup{Strategy: s.Strategy, Reaction: s.Reaction, Seed: s.Seed, Workloads: make([]Workload, len(s.Workloads))},
		Report: report.Report{Title: s.Title, Seed: s.Seed, Reaction: s.Reaction, Inputs: make([]report.Input, len(s.Workloads))},
	}
	for _, site := range s.Sites {
		discipline, err := batch.ParseDiscipline(site.Scheduler)
		if err != nil {
			return nil, s.Errorf(site.Line, "scheduler %q: %v", site.Scheduler, err)
		}
		study.Sites = append(study.Sites, Site{
			Name: site.Name, Cores: site.Cores, Discipline: discipline,
			Poll: cmp.Or(site.Poll, DefaultPoll), MaxBids: site.MaxBids, Private: site.Private, Faults: site.Faults,
		})
	}

	// The logs come first, since they may give the sizes that synthetic jobs are made for.
	for i := range s.Workloads {
		if w := &s.Workloads[i]; w.Synthetic == nil {
			if err := study.read(i, w, s.Days); err != nil {
				return nil, &LoadError{w, err}
			}
		}
	}
	for i, w := range s.Workloads {
		home := &study.Sites[w.Home]
		if w.Synthetic != nil {
			jobs := Synthetic(w.Synthetic.Jobs, home.Cores, w.Synthetic.Load, s.Seed<<8+uint64(i))
			study.Workloads[i].Jobs = slices.DeleteFunc(jobs, func(j joblog.Job) bool {
				return s.Days > 0 && int(seconds(j.Submit)/model.Day) >= s.Days
			})
			study.Report.Inputs[i].Name = "synthetic"
		}
		load, input := &study.Workloads[i], &study.Report.Inputs[i]
		load.Home, load.Shift, load.Brokered = w.Home, w.Shift, w.Brokered
		input.Site, input.Kept = home.Name, len(load.Jobs)
	}
	for _, site := range study.Sites {
		study.Report.Sites = append(study.Report.Sites, report.Site{Name: site.Name, Cores: site.Cores, Scheduler: string(site.Discipline)})
	}
	return study, nil
}

// read loads a workload's log. The log and its site each lend their size to the other, if it has none.
func (s *Study) read(i int, w *scenario.Workload, days int) error {
	home := &s.Sites[w.Home]
	log, err := joblog.Load(w.Log, joblog.Options{Cores: w.Cores, Days: days})
	if errors.Is(err, joblog.ErrNoSize) && home.Cores > 0 {
		log, err = joblog.Load(w.Log, joblog.Options{Cores: home.Cores, Days: days})
	}
	if err != nil {
		return err
	}
	home.Cores = cmp.Or(home.Cores, log.Cores)
	s.Workloads[i].Jobs = log.Jobs

	input := report.Input{Name: log.Name, Dropped: map[string]int{}, BadLines: log.BadLineCount}
	for _, d := range log.Dropped {
		input.Dropped[d.Reason] = d.Count
	}
	s.Report.Inputs[i] = input
	for _, bad := range log.BadLines {
		s.Notices = append(s.Notices, fmt.Sprintf("%s:%d: skipped: %s", w.Log, bad.Line, bad.Cause))
	}
	if more := log.BadLineCount - len(log.BadLines); more > 0 {
		s.Notices = append(s.Notices, fmt.Sprintf("%s: skipped %s", w.Log, model.Count(more, "more bad line")))
	}
	return nil
}
