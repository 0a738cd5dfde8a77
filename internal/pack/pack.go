// Package pack decides which of a slot's machines each of its guests gets, and when. It is pure.
package pack

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Node is what a slot holds of one node.
type Node struct {
	Name    string
	Cores   int
	Memory  int64 // bytes; 0 when it is not known, and so is no limit
	GPUs    int
	GPUType string // empty when it is not known
}

// Portion is what a guest has of one node.
type Portion struct {
	Node   string `json:"node"`
	Tasks  int    `json:"tasks"`
	Cores  int    `json:"cores"`
	Memory int64  `json:"memory,omitzero"`
	GPUs   []int  `json:"gpus,omitzero"` // counted from 0 among those that the slot holds there
}

// Share is what a guest has of the slot. Its nodes are in the slot's order, which mpirun counts on, and
// its pilot runs on the first.
type Share []Portion

// room is a node, and what is free on it.
type room struct {
	*Node
	index  int
	cores  int
	memory int64
	gpus   []int
}

// rooms is what is free of a slot.
type rooms []room

func vacant(nodes []Node, taken ...Share) rooms {
	free := make(rooms, len(nodes))
	byName := make(map[string]*room, len(nodes))
	for i := range nodes {
		n := &nodes[i]
		free[i], byName[n.Name] = room{n, i, n.Cores, n.Memory, make([]int, n.GPUs)}, &free[i]
		for gpu := range n.GPUs {
			free[i].gpus[gpu] = gpu
		}
	}
	for _, p := range slices.Concat(taken...) {
		r := byName[p.Node]
		r.cores, r.memory = r.cores-p.Cores, r.memory-p.Memory
		r.gpus = slices.DeleteFunc(r.gpus, func(gpu int) bool { return slices.Contains(p.GPUs, gpu) })
	}
	return free
}

// portion returns what so many of a request's tasks take of the room, if they fit. gpus counts only
// for a request that states its GPUs for the whole job.
func (m room) portion(r *model.Request, tasks, gpus int) (Portion, bool) {
	switch r.GPUs.Per {
	case model.PerNode:
		gpus = r.GPUs.Count
	case model.PerTask:
		gpus = r.GPUs.Count * tasks
	default:
	}
	p := Portion{Node: m.Name, Tasks: tasks, Cores: max(tasks*max(r.CoresPerTask, 1), gpus*r.CoresPerGPU)}
	if r.Exclusive {
		p.Cores = max(p.Cores, m.Cores)
	}
	if m.Memory > 0 && r.Memory.Per != "" {
		whole := model.Request{Tasks: p.Cores, Memory: r.Memory, GPUs: model.GPUs{Count: gpus}}
		if p.Memory = whole.TotalMemory(); r.Memory == (model.Memory{Per: model.PerNode}) {
			p.Memory = m.Memory
		}
	}
	otherType := gpus > 0 && r.GPUs.Type != "" && m.GPUType != "" && !strings.EqualFold(r.GPUs.Type, m.GPUType)
	if p.Cores > m.cores || p.Memory > m.memory || gpus > len(m.gpus) || otherType {
		return Portion{}, false
	}
	p.GPUs = append(p.GPUs, m.gpus[:gpus]...)
	return p, true
}

// place returns a share on as few nodes as the request allows, or nil if there is no room for one.
func (free rooms) place(r *model.Request) Share {
	gpus := 0
	if r.GPUs.Per != model.PerNode && r.GPUs.Per != model.PerTask {
		gpus = r.GPUs.Count
	}
	least, most := r.MinNodes(), max(r.MinNodes(), r.MaxNodes)
	if r.Nodes == 0 && r.MaxNodes == 0 {
		most = max(r.Tasks, 1)
	}
	if r.Tasks > 0 { // as Slurm leaves no node without a task
		least, most = min(least, r.Tasks), min(most, r.Tasks)
	}
	if least == 1 {
		for _, m := range free {
			if p, ok := m.portion(r, cmp.Or(r.Tasks, r.TasksPerNode, 1), gpus); ok {
				return Share{p}
			}
		}
	}

	usable := free.usable(r, min(gpus, 1))
	var tasksFit, gpusFit int
	for i, u := range usable[:min(most, len(usable))] {
		tasksFit, gpusFit = tasksFit+u.tasks, gpusFit+len(u.gpus)
		n := i + 1
		tasks := cmp.Or(r.Tasks, n*max(r.TasksPerNode, 1))
		if n < least || tasksFit < tasks || gpusFit < gpus {
			continue
		}
		if share := spread(r, usable[:n], tasks, gpus); share != nil {
			return share
		}
	}
	return nil
}

// lanes returns as many portions for a request as the roomiest node has, up to most, or nil for none.
func (free rooms) lanes(r *model.Request, most int) (best Share) {
	for _, m := range free {
		var lanes Share
		for len(lanes) < most {
			p, fits := m.portion(r, r.TotalTasks(), r.GPUs.Count)
			if !fits {
				break
			}
			lanes = append(lanes, p)
			m.cores, m.memory, m.gpus = m.cores-p.Cores, m.memory-p.Memory, m.gpus[len(p.GPUs):]
		}
		if len(lanes) > len(best) {
			best = lanes
		}
	}
	return best
}

// candidate is a room, and the most tasks of a request that it can take.
type candidate struct {
	room
	tasks int
}

// usable returns the rooms that can take part of a request with so many GPUs, roomiest first.
func (free rooms) usable(r *model.Request, gpus int) []candidate {
	var usable []candidate
	for _, m := range free {
		tasks := sort.Search(cmp.Or(r.TasksPerNode, r.Tasks, 1), func(n int) bool {
			_, fits := m.portion(r, n+1, gpus)
			return !fits
		})
		if tasks > 0 {
			usable = append(usable, candidate{m, tasks})
		}
	}
	slices.SortStableFunc(usable, func(x, y candidate) int {
		return cmp.Or(gpus*(len(y.gpus)-len(x.gpus)), y.tasks-x.tasks)
	})
	return usable
}

// spread shares tasks and GPUs out among all of the rooms, as evenly as they can take them.
func spread(r *model.Request, among []candidate, tasks, gpus int) Share {
	among = slices.SortedFunc(slices.Values(among), func(x, y candidate) int { return x.index - y.index })
	tasksOn := deal(tasks, among, func(c *candidate) int { return c.tasks })
	gpusOn := deal(gpus, among, func(c *candidate) int { return len(c.gpus) })
	share := make(Share, len(among))
	for i, c := range among {
		var fits bool
		if share[i], fits = c.portion(r, tasksOn[i], gpusOn[i]); !fits {
			return nil
		}
	}
	return share
}

// deal hands out n things in turn. Together the candidates must have room for them.
func deal(n int, among []candidate, capacity func(*candidate) int) []int {
	dealt := make([]int, len(among))
	for i := 0; n > 0; i = (i + 1) % len(among) {
		if dealt[i] < capacity(&among[i]) {
			dealt[i]++
			n--
		}
	}
	return dealt
}

// Misfit says why a request would not fit the nodes even if it had them to itself, or returns "".
func Misfit(nodes []Node, r model.Request) string {
	if vacant(nodes).place(&r) != nil {
		return ""
	}
	var all, largest Node
	for _, n := range nodes {
		all.Cores, all.Memory, all.GPUs = all.Cores+n.Cores, all.Memory+n.Memory, all.GPUs+n.GPUs
		largest.Cores, largest.Memory, largest.GPUs = max(largest.Cores, n.Cores), max(largest.Memory, n.Memory), max(largest.GPUs, n.GPUs)
		all.GPUType = cmp.Or(all.GPUType, n.GPUType)
	}
	asked := Node{Cores: r.TotalCores(), Memory: r.TotalMemory(), GPUs: r.TotalGPUs(), GPUType: r.GPUs.Type}
	describe := func(n Node) string {
		s := model.Count(n.Cores, "core")
		if asked.GPUs > 0 {
			s += ", " + model.Count(n.GPUs, strings.TrimSpace(n.GPUType+" GPU"))
		}
		if asked.Memory > 0 && n.Memory > 0 {
			s += ", " + model.FormatSize(n.Memory) + " of memory"
		}
		return s
	}
	layout := "in " + model.Count(r.Tasks, "task")
	if r.Tasks <= 1 || r.MinNodes() > 1 || r.Nodes > 0 {
		layout = "on " + model.Count(r.MinNodes(), "node")
	}
	why := fmt.Sprintf("it needs %s %s, and the slot has %s on %s", describe(asked), layout, describe(all), model.Count(len(nodes), "node"))
	if len(nodes) > 1 {
		why += fmt.Sprintf(" (at most %s on one)", describe(largest))
		if r.TotalTasks() == 1 {
			why += "; --ntasks spreads a job over nodes"
		}
	}
	return why
}
