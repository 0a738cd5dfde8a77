package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/model"
)

// size is what a pod asks for.
type size struct {
	cores, gpus int
	memory      int64 // the job's; 0 leaves it to the cluster
	gpuResource string
	nodes       []string // empty for any
}

// size turns a request into amounts. Kubernetes has no word for a whole node, so that is all that the
// smallest kind of node that will do has, on a node of that kind.
func (s *survey) size(r model.Request, t model.Target) (size, error) {
	need := size{cores: r.TotalCores(), gpus: r.TotalGPUs(), memory: r.TotalMemory(), gpuResource: gpuResources[0], nodes: t.Nodes}
	allMemory := r.Memory.Per == model.PerNode && r.Memory.Bytes == 0
	particular := r.Exclusive || allMemory || r.GPUs.Type != ""
	fit := slices.DeleteFunc(slices.Clone(s.machines), func(m machine) bool {
		return m.Cores < need.cores || m.Memory < need.memory || m.GPUsOf(r.GPUs.Type) < need.gpus ||
			slices.Contains(t.Exclude, m.Names[0]) || len(t.Nodes) > 0 && !slices.Contains(t.Nodes, m.Names[0])
	})
	switch {
	case particular && !s.seen:
		return need, errors.New("a whole node, or a type of GPU, takes the right to list nodes; ask for cores, memory and GPUs by number")
	case particular && len(fit) == 0:
		return need, fmt.Errorf("no node has %s and the rest of what is asked for", model.Count(need.cores, "core"))
	case len(fit) == 0:
		return need, nil
	}
	least := slices.MinFunc(fit, func(a, b machine) int { return cmp.Or(a.Cores-b.Cores, cmp.Compare(a.Memory, b.Memory)) })
	need.gpuResource = cmp.Or(least.gpuResource, need.gpuResource)
	if !particular {
		return need, nil
	}
	if r.Exclusive {
		need.cores = least.Cores
	}
	if allMemory {
		need.memory = least.Memory
	}
	need.nodes = nil
	for _, m := range fit {
		if (!r.Exclusive || m.Cores == least.Cores) && (!allMemory || m.Memory == least.Memory) {
			need.nodes = append(need.nodes, m.Names[0])
		}
	}
	return need, nil
}

func (s size) amounts() amounts {
	a := amounts{"cpu": *resource.NewQuantity(int64(s.cores), resource.DecimalSI)}
	if s.memory > 0 {
		a["memory"] = *resource.NewQuantity(s.memory+pilotMemory, resource.BinarySI)
	}
	if s.gpus > 0 {
		a[s.gpuResource] = *resource.NewQuantity(int64(s.gpus), resource.DecimalSI)
	}
	return a
}

// within reports a pod that is larger than a quota. Its Job would be accepted, and never get it.
func (s size) within(quotas []quota) error {
	for name, amount := range s.amounts() {
		for _, q := range quotas {
			for entry, hard := range q.Status.Hard {
				if q.binds(entry, name) && amount.Cmp(hard) > 0 {
					return fmt.Errorf("it needs %s of %s, and the quota %s allows %s in all", &amount, entry, q.Name, &hard)
				}
			}
		}
	}
	return nil
}
