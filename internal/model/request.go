package model

import "time"

// MaxCount bounds every count in a request, which keeps their products far from overflow.
const MaxCount = 10_000_000

// MaxFeatures bounds the bytes of a request's constraint, which is worked out for every kind of node.
const MaxFeatures = 2000

// Per is the unit for which memory or GPUs are stated.
type Per string

// The units. Memory is for a node, a core or a GPU; GPUs are for the job, a node or a task.
const (
	PerJob  Per = "job"
	PerNode Per = "node"
	PerTask Per = "task"
	PerCore Per = "core"
	PerGPU  Per = "gpu"
)

// Request is the resources and the time that a job asks for. It keeps the layout as it was stated,
// because 2 tasks of 8 cores and 16 tasks of 1 are different programs. Zero means not stated.
type Request struct {
	Nodes        int `json:"nodes,omitzero"`
	MaxNodes     int `json:"max_nodes,omitzero"` // only for a range, which starts at Nodes
	Tasks        int `json:"tasks,omitzero"`
	TasksPerNode int `json:"tasks_per_node,omitzero"` // a ceiling when Tasks is stated too
	CoresPerTask int `json:"cores_per_task,omitzero"`
	CoresPerGPU  int `json:"cores_per_gpu,omitzero"`

	Memory Memory `json:"memory,omitzero"`
	GPUs   GPUs   `json:"gpus,omitzero"`

	Features  string `json:"features,omitzero"` // an expression as in Slurm's --constraint
	Exclusive bool   `json:"exclusive,omitzero"`

	Time time.Duration `json:"time_ns,omitzero"` // or Unlimited
}

// Memory is an amount of memory. No bytes for a node means all that the node has.
type Memory struct {
	Bytes int64 `json:"bytes"`
	Per   Per   `json:"per"`
}

// GPUs is a number of GPUs.
type GPUs struct {
	Count int    `json:"count"`
	Per   Per    `json:"per"`
	Type  string `json:"type,omitzero"`
	// Generic is set when they were asked for as a generic resource of a node (--gres), which gives
	// a script other variables than --gpus-per-node does.
	Generic bool `json:"generic,omitzero"`
}

// MinNodes returns the fewest nodes that the layout allows.
func (r Request) MinNodes() int {
	n := max(r.Nodes, 1)
	if r.Tasks > 0 && r.TasksPerNode > 0 {
		n = max(n, CeilDiv(r.Tasks, r.TasksPerNode))
	}
	return n
}

// TotalTasks returns the number of tasks on the fewest nodes.
func (r Request) TotalTasks() int {
	if r.Tasks > 0 {
		return r.Tasks
	}
	return r.MinNodes() * max(r.TasksPerNode, 1)
}

// TotalGPUs returns the number of GPUs on the fewest nodes.
func (r Request) TotalGPUs() int {
	switch r.GPUs.Per {
	case PerNode:
		return r.GPUs.Count * r.MinNodes()
	case PerTask:
		return r.GPUs.Count * r.TotalTasks()
	default:
		return r.GPUs.Count
	}
}

// TotalCores returns the number of cores on the fewest nodes.
func (r Request) TotalCores() int {
	return max(r.TotalTasks()*max(r.CoresPerTask, 1), r.CoresPerGPU*r.TotalGPUs())
}

// TotalMemory returns the bytes of memory on the fewest nodes, or 0 when the site decides.
func (r Request) TotalMemory() int64 {
	units := r.MinNodes()
	switch r.Memory.Per {
	case PerCore:
		units = r.TotalCores()
	case PerGPU:
		units = r.TotalGPUs()
	default:
	}
	return int64(min(float64(r.Memory.Bytes)*float64(units), 1<<62))
}

// Packs reports whether many such requests can share nodes: each is on one node, and leaves room there.
func (r Request) Packs() bool {
	wholeMemory := r.Memory.Per == PerNode && r.Memory.Bytes == 0
	return max(r.MinNodes(), r.MaxNodes) == 1 && r.TotalTasks() == 1 && !r.Exclusive && !wholeMemory
}

// Narrowed returns the request with so many eighths of its width, if that is one number that can be cut.
func (r Request) Narrowed(eighths int) Request {
	width := &r.CoresPerTask
	switch {
	case r.MaxNodes > 0, r.Nodes > 1 && r.Tasks > 0:
		return r
	case r.Nodes > 1:
		width = &r.Nodes
	case r.Tasks > 1:
		width = &r.Tasks
	}
	if *width > 1 {
		*width = max(*width*eighths/8, 1)
	}
	return r
}

// Validate reports a request that contradicts itself.
func (r Request) Validate() error {
	for _, n := range []int{r.Nodes, r.MaxNodes, r.Tasks, r.TasksPerNode, r.CoresPerTask, r.CoresPerGPU, r.GPUs.Count} {
		if n < 0 || n > MaxCount {
			return Invalidf("a count of %d is out of range: want 1 to %d", n, MaxCount)
		}
	}
	most := max(r.Nodes, r.MaxNodes)
	switch {
	case r.TotalTasks() > MaxCount || r.TotalGPUs() > MaxCount || r.TotalCores() > MaxCount:
		return Invalidf("the request is too large: want at most %d cores and GPUs in all", MaxCount)
	case r.MaxNodes != 0 && r.MaxNodes < r.Nodes:
		return Invalidf("the range of nodes %d-%d is empty: put the smaller number first", r.Nodes, r.MaxNodes)
	case most > 0 && r.MinNodes() > most:
		return Invalidf("%s at %d a node do not fit on %s: ask for more nodes or fewer tasks",
			Count(r.Tasks, "task"), r.TasksPerNode, Count(most, "node"))
	case r.Memory.Bytes < 0 || r.Memory.Bytes > PiB:
		return Invalidf("%d bytes of memory is out of range: want at most 1P", r.Memory.Bytes)
	case len(r.Features) > MaxFeatures:
		return Invalidf("the constraint is too long: want at most %d bytes of features", MaxFeatures)
	case r.Time < 0 || r.Time > MaxDuration && r.Time != Unlimited:
		return Invalidf("the time limit is out of range: want at most %s", FormatDuration(MaxDuration))
	}
	return nil
}
