package daemon

import (
	"cmp"
	"maps"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

func siteView(s broker.SiteStatus, settings config.Site) client.Site {
	view := client.Site{
		Name: s.Name, Kind: s.Kind, SSH: stated(settings.SSH), URL: stated(settings.URL), PollS: s.Poll.Seconds(), State: string(s.State), Reason: stated(s.Detail),
		Denied: stated(s.Denied), Retired: s.Retired, Queues: []string{}, Partitions: []client.Partition{}, LiveBids: s.LiveBids, Cooling: verdictViews(s.Cooling),
		Pool: stated(s.Group), Security: s.Security, OS: stated(s.OS), Speed: cmp.Or(s.Speed, 1), Price: priceView(s.Price), QueuePrices: map[string]client.Price{},
		ContractsKept: s.Kept, ContractsBroken: s.Broken, Capacity: capacityView(s.Free, wallTime()),
	}
	view.Capabilities, view.Slowdown, view.Reliability = match.Capabilities(&s.Site, s.Description), share(s.Slowdown), []client.Reliability{}
	for _, t := range s.Reliability {
		view.Reliability = append(view.Reliability, client.Reliability{Property: stated(t.Property), Succeeded: share(t.Good), Failed: share(t.Bad), Chance: share(match.Chance(t))})
	}
	for queue, price := range s.Prices {
		view.QueuePrices[queue] = priceView(price)
	}
	for _, q := range s.Queues {
		view.Queues = append(view.Queues, q.String())
	}
	if s.Description == nil {
		return view
	}
	view.Scheduler, view.OS = stated(s.Description.Scheduler), stated(match.ClassOf(&s.Site, s.Description).OS)
	for _, p := range s.Description.Partitions {
		partition := client.Partition{
			Name: p.Name, Default: p.Default, MaxTimeS: stated(p.MaxTime.Seconds()),
			Cores: s.Load[p.Name].Cores, FreeCores: s.Load[p.Name].FreeCores, Shapes: []client.Shape{},
		}
		for _, shape := range p.Shapes {
			gpus := map[string]int{}
			maps.Copy(gpus, shape.GPUs)
			partition.Shapes = append(partition.Shapes, client.Shape{
				Nodes: shape.Count, Cores: shape.Cores, MemoryBytes: stated(shape.Memory), GPUs: gpus, Features: list(shape.Features),
			})
		}
		view.Partitions = append(view.Partitions, partition)
	}
	return view
}

func priceView(p model.Price) client.Price {
	return client.Price{CoreHour: p.CoreHour.String(), GPUHour: p.GPUHour.String()}
}

// capacityView shows a capacity from now on.
func capacityView(c *model.Capacity, now time.Time) *client.Capacity {
	if c == nil {
		return nil
	}
	view := &client.Capacity{Cores: c.Cores, Free: []client.Free{{From: *instant(now), Cores: c.Least(now, 0)}}}
	for _, step := range c.Steps {
		if step.From.After(now) && step.Free != view.Free[len(view.Free)-1].Cores {
			view.Free = append(view.Free, client.Free{From: *instant(step.From), Cores: step.Free})
		}
	}
	return view
}
