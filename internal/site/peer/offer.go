package peer

import (
	"cmp"
	"context"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (p *Peer) offer(ctx context.Context) (client.PeerOffer, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	offer, err := p.client.PeerOffer(ctx)
	return offer, fault(err)
}

// snapshot returns what an offer shows of the present.
func snapshot(offer client.PeerOffer) model.Snapshot {
	lent := offer.Lent
	// It has no calendar to show. Whether it signs is decided by its own odds, when it is asked.
	free := &model.Capacity{Cores: lent.Cores, Steps: []model.Step{{Free: lent.Cores}}, Movable: true}
	s := model.Snapshot{Load: model.Load{lent.Name: {Cores: lent.Cores, FreeCores: lent.FreeCores}}, Free: free}
	for _, j := range offer.Jobs {
		s.Entries = append(s.Entries, model.Entry{Handle: model.Handle{ID: j.ID}, Tag: j.Tag, Phase: phases[j.State], State: string(j.State)})
	}
	return s
}

// Describe implements [site.Driver].
func (p *Peer) Describe(ctx context.Context) (model.Description, error) {
	offer, err := p.offer(ctx)
	return describe(offer, p.self), err
}

func describe(offer client.PeerOffer, self string) model.Description {
	partition := model.Partition{Name: offer.Lent.Name, Default: true}
	if limit := offer.Lent.MaxTimeS; limit != nil {
		partition.MaxTime = time.Duration(*limit * float64(time.Second))
	}
	for _, s := range offer.Lent.Shapes {
		partition.Shapes = append(partition.Shapes, model.Shape{Count: s.Nodes, Cores: s.Cores, Memory: *cmp.Or(s.MemoryBytes, new(int64)), GPUs: s.GPUs, Features: s.Features})
	}
	if offer.Name == self {
		partition.Closed = "it is this broker itself"
	} else if partition.Shapes == nil {
		partition.Closed = "it lends you nothing; ask its operator for open_to"
	}
	about := &model.Peer{Name: offer.Name, Capabilities: offer.Capabilities, Slowdown: offer.Slowdown}
	about.Price.CoreHour, _ = model.ParseAmount(offer.Price.CoreHour)
	about.Price.GPUHour, _ = model.ParseAmount(offer.Price.GPUHour)
	now := snapshot(offer)
	return model.Description{
		Scheduler: "Berth " + offer.Name, Slurm: offer.Slurm, Partitions: []model.Partition{partition}, Load: now.Load, Free: now.Free, Peer: about,
		Endless: true, Images: true, NamesUnknown: true,
	}
}

// Snapshot implements [site.Driver].
func (p *Peer) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	offer, err := p.offer(ctx)
	return snapshot(offer), err
}

// phases holds the states of live jobs whose meaning is sure. One that is being cancelled may never have started.
var phases = map[client.JobState]model.Phase{client.Pending: model.PhaseWaiting, client.Running: model.PhaseRunning}
