package htcondor

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// slotAd is a static slot, a partitionable one, or a dynamic one that has been cut from that.
type slotAd struct {
	Machine, SlotType, State, Arch, OpSys         text
	Cpus                                          number // of a partitionable slot, those that are left
	TotalSlotCpus, TotalSlotMemory, TotalSlotGPUs number
}

func (d *Driver) slots(ctx context.Context) ([]slotAd, error) {
	const attributes = "Machine,SlotType,State,Arch,OpSys,Cpus,TotalSlotCpus,TotalSlotMemory,TotalSlotGPUs"
	slots, _, err := ads[slotAd](ctx, d, attributes, "condor_status", "-constraint", `SlotType =!= "Dynamic"`)
	return slots, err
}

var version = regexp.MustCompile(`CondorVersion: (\S+)`)

// Describe implements [site.Driver].
func (d *Driver) Describe(ctx context.Context) (model.Description, error) {
	about, err := d.Query(ctx, command.Timeout, "condor_version")
	if err != nil {
		return model.Description{}, err
	}
	owner, err := d.owner(ctx)
	if err != nil {
		return model.Description{}, err
	}
	// The collector answers for the machines even when there is no queue that would take a job.
	if _, err := d.Query(ctx, command.Timeout, "condor_q", "-totals"); err != nil {
		return model.Description{}, err
	}
	slots, err := d.slots(ctx)
	if err != nil {
		return model.Description{}, err
	}
	pool := model.Partition{Name: partition, Default: true, MaxNodes: 1, Shapes: shapes(slots)}
	if len(slots) == 0 {
		pool.Closed = "the pool has no machines"
	}
	desc := model.Description{Scheduler: "HTCondor", Partitions: []model.Partition{pool}, Owner: forecast.Hash(owner), Endless: true, Load: load(slots)}
	if m := version.FindStringSubmatch(about); m != nil {
		desc.Scheduler += " " + m[1]
	}
	return desc, nil
}

// shapes groups the machines. A job gets one slot, so a machine counts for as much as its largest.
func shapes(slots []slotAd) (all []model.Shape) {
	largest := map[text]slotAd{}
	for _, s := range slots {
		l := largest[s.Machine]
		largest[s.Machine] = slotAd{
			Arch: s.Arch, OpSys: s.OpSys, TotalSlotCpus: max(l.TotalSlotCpus, s.TotalSlotCpus),
			TotalSlotMemory: max(l.TotalSlotMemory, s.TotalSlotMemory), TotalSlotGPUs: max(l.TotalSlotGPUs, s.TotalSlotGPUs),
		}
	}
	index := map[slotAd]int{}
	for _, machine := range slices.Sorted(maps.Keys(largest)) {
		s := largest[machine]
		i, known := index[s]
		if !known {
			i, index[s] = len(all), len(all)
			shape := model.Shape{
				Cores: int(s.TotalSlotCpus), Memory: int64(s.TotalSlotMemory) * model.MiB,
				Arch: strings.ToLower(string(s.Arch)), OS: strings.ToLower(string(s.OpSys)),
			}
			if s.TotalSlotGPUs > 0 {
				shape.GPUs = map[string]int{"": int(s.TotalSlotGPUs)}
			}
			all = append(all, shape)
		}
		all[i].Count, all[i].Names = all[i].Count+1, append(all[i].Names, string(machine))
	}
	return all
}

func load(slots []slotAd) model.Load {
	var l model.PartitionLoad
	for _, s := range slots {
		if l.Cores += int(cmp.Or(s.TotalSlotCpus, s.Cpus)); s.State == "Unclaimed" {
			l.FreeCores += int(s.Cpus)
		}
	}
	return model.Load{partition: l}
}
