package kubernetes

import (
	"cmp"
	"context"
	"os"
	"strconv"

	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/site/plain"
)

// What a pod is told of itself.
const (
	jobVariable    = "BERTH_KUBERNETES_JOB"
	nodeVariable   = "BERTH_KUBERNETES_NODE"
	coresVariable  = "BERTH_KUBERNETES_CORES"
	memoryVariable = "BERTH_KUBERNETES_MEMORY"
)

// Allocation implements [pilot.Allocation] in a pod.
type Allocation struct {
	plain.Allocation
	memory int64 // 0 if none was asked for
}

// Enter returns the allocation of the pod that it runs in.
func Enter() *Allocation {
	cores, _ := strconv.Atoi(os.Getenv(coresVariable))
	memory, _ := strconv.ParseInt(os.Getenv(memoryVariable), 10, 64)
	return &Allocation{plain.Allocation{Job: os.Getenv(jobVariable), Hosts: []string{os.Getenv(nodeVariable)}, Cores: []int{cores}}, memory}
}

// Inventory implements [pilot.Host]. A pod sees all of its node's memory, and is killed for using more than its own.
func (a *Allocation) Inventory(ctx context.Context) []pack.Node {
	nodes := a.Allocation.Inventory(ctx)
	nodes[0].Memory = cmp.Or(a.memory, nodes[0].Memory)
	return nodes
}
