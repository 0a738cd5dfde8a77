package tesservice

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
)

// Snapshot implements [site.Driver]. A list of all states would hold every task there ever was, so it asks for the
// usual ones, in the order of a task's life. A bid's task that none of them shows is then asked for by its id.
func (s *Service) Snapshot(ctx context.Context, _ []string) (snapshot model.Snapshot, err error) {
	live := map[string]tes.Task{}
	for _, state := range []tes.State{tes.Queued, initializing, tes.Running, paused} {
		tasks, err := s.list(ctx, model.TagPrefix, state)
		if err != nil {
			return snapshot, err
		}
		for _, t := range tasks {
			live[t.ID] = t
		}
	}
	for _, id := range s.tracked() {
		if _, listed := live[id]; listed {
			continue
		}
		switch t, err := s.get(ctx, id); {
		case errors.Is(err, errNoTask):
		case err != nil:
			return snapshot, err
		case !t.State.Final():
			live[id] = t
		}
	}
	taken := 0
	for _, id := range slices.Sorted(maps.Keys(live)) {
		t := live[id]
		snapshot.Entries = append(snapshot.Entries, model.Entry{Handle: model.Handle{ID: id}, Tag: t.Name, Phase: phases[t.State], State: string(t.State)})
		if phases[t.State] == model.PhaseRunning {
			taken += max(cmp.Or(t.Resources, &tes.Resources{}).Cores, 1)
		}
	}
	snapshot.Load = s.load(taken)
	return snapshot, nil
}

// phases holds the states of live tasks whose meaning is sure. UNKNOWN and CANCELING are not among them.
var phases = map[tes.State]model.Phase{
	tes.Queued: model.PhaseWaiting, initializing: model.PhaseWaiting, tes.Running: model.PhaseRunning, paused: model.PhaseRunning,
}

func (s *Service) track(id string, unfinished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unfinished {
		s.unfinished[id] = true
	} else {
		delete(s.unfinished, id)
	}
}

func (s *Service) tracked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.unfinished))
}

// load goes by the cores that the settings say the service has room for. The broker knows what its own tasks take.
func (s *Service) load(taken int) model.Load {
	return model.Load{partition: {Cores: s.site.Cores, FreeCores: max(s.site.Cores-taken, 0)}}
}
