package model

// NodeGroup is some nodes of a request that are alike, and what each of them has.
type NodeGroup struct {
	Count, Tasks, Cores, GPUs int
	Memory                    int64 // bytes; 0 when the site decides
}

// Floats reports whether the request leaves it to the scheduler how many nodes its tasks are on.
func (r Request) Floats() bool { return r.Nodes == 0 && r.TasksPerNode == 0 && r.Tasks > 1 }

// Spread lays the request out evenly on its fewest nodes, the fuller ones first.
func (r Request) Spread() []NodeGroup {
	nodes, tasks := r.MinNodes(), max(r.TotalTasks(), r.MinNodes())
	var groups []NodeGroup
	for _, g := range []NodeGroup{{Count: tasks % nodes, Tasks: tasks/nodes + 1}, {Count: nodes - tasks%nodes, Tasks: tasks / nodes}} {
		if g.Count == 0 {
			continue
		}
		if g.GPUs = CeilDiv(r.TotalGPUs(), nodes); r.GPUs.Per == PerTask {
			g.GPUs = r.GPUs.Count * g.Tasks
		}
		g.Cores = max(g.Tasks*max(r.CoresPerTask, 1), g.GPUs*r.CoresPerGPU)
		units := map[Per]int{PerNode: 1, PerCore: g.Cores, PerGPU: g.GPUs}[r.Memory.Per]
		g.Memory = int64(min(float64(r.Memory.Bytes)*float64(units), 1<<62))
		groups = append(groups, g)
	}
	return groups
}
