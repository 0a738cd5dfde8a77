package tesservice

import (
	"cmp"
	"context"

	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
)

// Snapshot implements [site.Driver]. It asks in the order of a task's life, so that none slips between two lists.
func (s *Service) Snapshot(ctx context.Context, _ []string) (snapshot model.Snapshot, err error) {
	taken := 0
	for _, state := range []tes.State{tes.Queued, "INITIALIZING", tes.Running, "PAUSED"} {
		tasks, err := s.list(ctx, model.TagPrefix, state)
		if err != nil {
			return snapshot, err
		}
		for _, t := range tasks {
			entry := model.Entry{Handle: model.Handle{ID: t.ID}, Tag: t.Name, Phase: model.PhaseWaiting, State: string(t.State)}
			if state == tes.Running || state == "PAUSED" {
				entry.Phase, taken = model.PhaseRunning, taken+max(cmp.Or(t.Resources, &tes.Resources{}).Cores, 1)
			}
			snapshot.Entries = append(snapshot.Entries, entry)
		}
	}
	snapshot.Load = s.load(taken)
	return snapshot, nil
}

// load goes by the cores that the settings say the service has room for. The broker knows what its own tasks take.
func (s *Service) load(taken int) model.Load {
	return model.Load{partition: {Cores: s.site.Cores, FreeCores: max(s.site.Cores-taken, 0)}}
}
