package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// misfit returns why a partition can never serve the request, or "".
func misfit(r *model.Request, p *model.Partition) string {
	most := max(r.Nodes, r.MaxNodes)
	switch {
	case p.Closed != "":
		return p.Closed
	case p.MaxTime > 0 && r.Time == model.Unlimited:
		return fmt.Sprintf("asks for unlimited time, and the queue's limit is %s", model.FormatDuration(p.MaxTime))
	case p.MaxTime > 0 && r.Time > p.MaxTime:
		return fmt.Sprintf("%s is over the queue's limit of %s", model.FormatDuration(r.Time), model.FormatDuration(p.MaxTime))
	case p.MaxNodes > 0 && r.MinNodes() > p.MaxNodes:
		return fmt.Sprintf("%s is over the queue's limit of %d", model.Count(r.MinNodes(), "node"), p.MaxNodes)
	case most > 0 && most < p.MinNodes:
		return fmt.Sprintf("takes only jobs of %s or more", model.Count(p.MinNodes, "node"))
	case p.Unseen && r.Features == "":
		return ""
	case len(p.Shapes) == 0:
		return "has no nodes"
	}
	if most == 0 {
		most = r.TotalTasks()
	}
	if p.MaxNodes > 0 {
		most = min(most, p.MaxNodes)
	}
	shapes, why := usable(r, most, p.Shapes)
	if why != "" {
		return why
	}
	return shortfall(r, most, shapes)
}

// usable returns the shapes that can be one of the job's nodes, or why there is none. The job may
// spread over at most `most` nodes.
func usable(r *model.Request, most int, shapes []model.Shape) ([]model.Shape, string) {
	if r.Features != "" {
		shapes = keep(shapes, func(s *model.Shape) bool { return hasFeatures(s.Features, r.Features) })
		if len(shapes) == 0 {
			return nil, "has no node with the features " + r.Features
		}
	}

	// What every node needs at the least, and what the fullest needs.
	tasks, fullest := 1, model.CeilDiv(r.TotalTasks(), most)
	if r.Tasks == 0 || r.Tasks == most*r.TasksPerNode {
		tasks = max(r.TasksPerNode, 1)
	}
	if r.Tasks == 0 {
		fullest = tasks
	}
	for _, need := range []struct {
		each, fullest int64
		has           func(*model.Shape) int64
		say           func(need, has int64) string
	}{
		{
			gpusOnNode(r, tasks, 1), gpusOnNode(r, fullest, model.CeilDiv(r.GPUs.Count, most)),
			func(s *model.Shape) int64 { return int64(s.GPUsOf(r.GPUs.Type)) },
			func(need, has int64) string {
				return fmt.Sprintf("needs %s on a node, has %d", model.Count(int(need), gpuNoun(r)), has)
			},
		},
		{
			coresOnNode(r, tasks), coresOnNode(r, fullest),
			func(s *model.Shape) int64 { return int64(s.Cores) },
			func(need, has int64) string { return fmt.Sprintf("needs %d cores on a node, has %d", need, has) },
		},
		{
			memoryOnNode(r, tasks), memoryOnNode(r, fullest),
			func(s *model.Shape) int64 { return cmp.Or(s.Memory, 1<<62) },
			func(need, has int64) string {
				return fmt.Sprintf("needs %s of memory on a node, has %s", model.FormatSize(need), model.FormatSize(has))
			},
		},
	} {
		var best int64
		for i := range shapes {
			best = max(best, need.has(&shapes[i]))
		}
		if best < need.fullest {
			return nil, need.say(need.fullest, best)
		}
		shapes = keep(shapes, func(s *model.Shape) bool { return need.has(s) >= need.each })
	}
	return shapes, ""
}

// shortfall returns what the usable nodes lack in all, or "".
func shortfall(r *model.Request, most int, shapes []model.Shape) string {
	var nodes, cores, cards int
	for i := range shapes {
		n := min(shapes[i].Count, most)
		nodes += shapes[i].Count
		cores += n * shapes[i].Cores
		cards += n * shapes[i].GPUsOf(r.GPUs.Type)
	}
	switch {
	case nodes < r.MinNodes():
		return fmt.Sprintf("needs %s that fit, has %d", model.Count(r.MinNodes(), "node"), nodes)
	case cores < r.TotalCores():
		return fmt.Sprintf("needs %d cores, has %d", r.TotalCores(), cores)
	case cards < r.TotalGPUs():
		return fmt.Sprintf("needs %s, has %d", model.Count(r.TotalGPUs(), gpuNoun(r)), cards)
	}
	return ""
}

func keep(shapes []model.Shape, ok func(*model.Shape) bool) []model.Shape {
	for i := range shapes {
		if !ok(&shapes[i]) {
			return slices.DeleteFunc(slices.Clone(shapes), func(s model.Shape) bool { return !ok(&s) })
		}
	}
	return shapes
}

// gpusOnNode returns the GPUs of a node with that many tasks and that share of a job-wide count.
func gpusOnNode(r *model.Request, tasks, share int) int64 {
	switch r.GPUs.Per {
	case model.PerTask:
		return int64(r.GPUs.Count * tasks)
	case model.PerJob:
		return int64(min(share, r.GPUs.Count))
	default:
		return int64(r.GPUs.Count)
	}
}

func coresOnNode(r *model.Request, tasks int) int64 {
	return max(int64(tasks*max(r.CoresPerTask, 1)), int64(r.CoresPerGPU)*gpusOnNode(r, tasks, 1))
}

func memoryOnNode(r *model.Request, tasks int) int64 {
	units := int64(1)
	switch r.Memory.Per {
	case model.PerCore:
		units = coresOnNode(r, tasks)
	case model.PerGPU:
		units = gpusOnNode(r, tasks, 1)
	default:
	}
	return int64(min(float64(r.Memory.Bytes)*float64(units), 1<<62))
}

func gpuNoun(r *model.Request) string { return strings.TrimSpace(r.GPUs.Type + " GPU") }
