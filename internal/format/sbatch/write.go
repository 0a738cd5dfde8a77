package sbatch

import (
	"fmt"
	"strconv"

	"github.com/berth/berth/internal/model"
)

// Directives returns exactly the options that r states, so that a job submitted with them sees the
// same SLURM_* variables as the script that r was read from.
//
// sbatch heeds only the last --gres. A caller that also passes on a script's own directives must
// join its "gres" to the one from here with a comma.
func Directives(r model.Request) []model.Directive {
	var all []model.Directive
	add := func(name, value string) { all = append(all, model.Directive{Name: name, Value: value}) }
	count := func(name string, n int) {
		if n > 0 {
			add(name, strconv.Itoa(n))
		}
	}

	if r.MaxNodes > r.Nodes {
		add("nodes", fmt.Sprintf("%d-%d", max(r.Nodes, 1), r.MaxNodes))
	} else {
		count("nodes", r.Nodes)
	}
	count("ntasks", r.Tasks)
	count("ntasks-per-node", r.TasksPerNode)
	count("cpus-per-task", r.CoresPerTask)
	count("cpus-per-gpu", r.CoresPerGPU)
	if name, ok := memoryOptions[r.Memory.Per]; ok {
		add(name, formatSize(r.Memory.Bytes))
	}
	if r.GPUs.Count > 0 {
		add(formatGPUs(r.GPUs))
	}
	if r.Features != "" {
		add("constraint", r.Features)
	}
	if r.Exclusive {
		add("exclusive", "")
	}
	if r.Time > 0 {
		add("time", FormatTime(r.Time))
	}
	return all
}

func formatSize(bytes int64) string {
	if bytes == 0 {
		return "0"
	}
	return fmt.Sprintf("%dM", model.CeilDiv(bytes, model.MiB))
}

func formatGPUs(g model.GPUs) (name, value string) {
	value = strconv.Itoa(g.Count)
	if g.Type != "" {
		value = g.Type + ":" + value
	}
	switch {
	case g.Per == model.PerNode && g.Generic:
		return "gres", "gpu:" + value
	case g.Per == model.PerNode:
		return "gpus-per-node", value
	case g.Per == model.PerTask:
		return "gpus-per-task", value
	}
	return "gpus", value
}
