package peer

import (
	"cmp"
	"context"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (p *Peer) offer(ctx context.Context) (client.PeerOffer, model.Load, *model.Capacity, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	offer, err := p.client.PeerOffer(ctx)
	lent := offer.Lent
	// It has no calendar to show. Whether it signs is decided by its own odds, when it is asked.
	free := &model.Capacity{Cores: lent.Cores, Steps: []model.Step{{Free: lent.Cores}}, Movable: true}
	return offer, model.Load{lent.Name: {Cores: lent.Cores, FreeCores: lent.FreeCores}}, free, fault(err)
}

// Describe implements [site.Driver].
func (p *Peer) Describe(ctx context.Context) (model.Description, error) {
	offer, load, free, err := p.offer(ctx)
	partition := model.Partition{Name: offer.Lent.Name, Default: true}
	if limit := offer.Lent.MaxTimeS; limit != nil {
		partition.MaxTime = time.Duration(*limit * float64(time.Second))
	}
	for _, s := range offer.Lent.Shapes {
		partition.Shapes = append(partition.Shapes, model.Shape{Count: s.Nodes, Cores: s.Cores, Memory: *cmp.Or(s.MemoryBytes, new(int64)), GPUs: s.GPUs, Features: s.Features})
	}
	if offer.Name == p.self {
		partition.Closed = "it is this broker itself"
	} else if partition.Shapes == nil {
		partition.Closed = "it lends you nothing; ask its operator for open_to"
	}
	about := &model.Peer{Name: offer.Name, Capabilities: offer.Capabilities, Slowdown: offer.Slowdown}
	about.Price.CoreHour, _ = model.ParseAmount(offer.Price.CoreHour)
	about.Price.GPUHour, _ = model.ParseAmount(offer.Price.GPUHour)
	return model.Description{
		Scheduler: "Berth " + offer.Name, Slurm: offer.Slurm, Partitions: []model.Partition{partition}, Load: load, Free: free, Peer: about,
		Endless: true, Images: true, NamesUnknown: true,
	}, err
}

// Snapshot implements [site.Driver].
func (p *Peer) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	offer, load, free, err := p.offer(ctx)
	snapshot := model.Snapshot{Load: load, Free: free}
	for _, j := range offer.Jobs {
		entry := model.Entry{Handle: model.Handle{ID: j.ID}, Tag: j.Tag, Phase: model.PhaseRunning, State: string(j.State)}
		if j.State == client.Pending {
			entry.Phase = model.PhaseWaiting
		}
		snapshot.Entries = append(snapshot.Entries, entry)
	}
	return snapshot, err
}
