package pbs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

type job struct {
	Name      value  `json:"Job_Name"`
	Owner     value  `json:"Job_Owner"`
	State     value  `json:"job_state"`
	Queue     value  `json:"queue"`
	Comment   value  `json:"comment"`
	Queued    value  `json:"qtime"`
	Started   value  `json:"stime"`
	Resources values `json:"Resource_List"`
}

// phases holds the states whose meaning is sure. E (exiting) is not among them, since a job that is
// being requeued passes through it, nor M (moved to another server).
var phases = map[value]model.Phase{
	"Q": model.PhaseWaiting, "H": model.PhaseWaiting, "W": model.PhaseWaiting, "T": model.PhaseWaiting,
	"R": model.PhaseRunning, "B": model.PhaseRunning, "S": model.PhaseRunning, "U": model.PhaseRunning,
	"F": model.PhaseEnded, "X": model.PhaseEnded,
}

// Snapshot implements [site.Driver].
func (d *Driver) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	user, err := d.user(ctx)
	if err != nil {
		return model.Snapshot{}, err
	}
	jobs, err := d.status(ctx, "qstat", "-f")
	if err != nil {
		return model.Snapshot{}, err
	}
	snapshot := jobs.snapshot(user)
	if queues, nodes, err := d.inventory(ctx); err == nil {
		snapshot.Load = describe(queues, nodes, identity{}).Load
	}
	return snapshot, nil
}

// sequence returns the number that a job's id starts with.
func sequence(id string) int {
	return value(id[:len(id)-len(strings.TrimLeft(id, "0123456789"))]).count()
}

// snapshot returns the jobs, oldest first, since PBS does not show the order in which it would start them.
func (s *status) snapshot(user string) (snapshot model.Snapshot) {
	now := s.Timestamp.time()
	for _, id := range slices.SortedFunc(maps.Keys(s.Jobs), func(a, b string) int { return cmp.Compare(sequence(a), sequence(b)) }) {
		j := s.Jobs[id]
		owner, tag := login(string(j.Owner)), ""
		if owner == user {
			tag = model.FindTag(string(j.Name))
			e := model.Entry{Handle: model.Handle{ID: id}, Tag: tag, State: string(j.State), Phase: phases[j.State]}
			if e.Phase == model.PhaseWaiting {
				e.Reason = string(j.Comment)
				e.Hopeless = strings.HasPrefix(e.Reason, "Can Never Run") || j.State == "H" && strings.Contains(e.Reason, "too many failed attempts")
			}
			snapshot.Entries = append(snapshot.Entries, e)
		}
		o := model.Other{
			Key: int64(sequence(id)), Partition: string(j.Queue), Cores: j.Resources["ncpus"].count(), Limit: j.Resources["walltime"].duration(),
			Running: phases[j.State] == model.PhaseRunning, Owner: forecast.Hash(owner),
		}
		if o.Running {
			o.Ran = command.Since(now, j.Started.time())
		}
		o.Waited = max(command.Since(now, j.Queued.time())-o.Ran, 0)
		if tag == "" && o.Cores > 0 && (o.Running || j.State == "Q") {
			snapshot.Others = append(snapshot.Others, o)
		}
	}
	return snapshot
}
