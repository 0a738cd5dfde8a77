package intake

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// override puts the stated resources in place of the script's, along with whatever of the script
// would contradict them.
func override(spec *model.Spec, in client.JobSpec) error {
	r := &spec.Request
	for _, count := range []struct {
		flag string
		n    int
	}{{"cores", in.Cores}, {"nodes", in.Nodes}, {"ntasks", in.Tasks}, {"gpus", in.GPUs}} {
		if count.n < 0 || count.n > model.MaxCount {
			return model.Invalidf("--%s %d: want 1 to %d", count.flag, count.n, model.MaxCount)
		}
	}
	if in.TimeS < 0 || in.TimeS > model.MaxDuration.Seconds() {
		return model.Invalidf("--time: want at most %s", model.FormatDuration(model.MaxDuration))
	}

	if in.Nodes > 0 {
		r.Nodes, r.MaxNodes = in.Nodes, 0
	}
	if in.Tasks > 0 {
		r.Tasks = in.Tasks
	}
	if most := max(r.Nodes, r.MaxNodes); in.Nodes+in.Tasks > 0 && most > 0 && r.Tasks > most*r.TasksPerNode {
		r.TasksPerNode = 0
	}
	if in.Tasks > 0 && r.Nodes > r.Tasks {
		if in.Nodes > 0 {
			return model.Invalidf("--ntasks %d can't use --nodes %d: want at least one task a node", in.Tasks, in.Nodes)
		}
		r.Nodes, r.MaxNodes = r.Tasks, 0
	}
	if in.Cores > 0 {
		if r.Nodes+r.Tasks+r.TasksPerNode == 0 {
			if r.Nodes, r.Tasks = 1, 1; spec.Hold { // a slot's width may span nodes
				r.Nodes, r.Tasks = 0, in.Cores
			}
		}
		tasks := r.TotalTasks()
		if in.Cores%tasks != 0 {
			return model.Invalidf("--cores %d can't be shared evenly by %s: want a multiple of %d", in.Cores, model.Count(tasks, "task"), tasks)
		}
		r.CoresPerTask, r.CoresPerGPU = in.Cores/tasks, 0
	}

	if in.MemoryBytes != 0 {
		r.Memory = model.Memory{Bytes: in.MemoryBytes, Per: model.PerNode}
	}
	if in.GPUs > 0 {
		overrideGPUs(spec, in.GPUs, in.GPUType)
	}
	if in.TimeS > 0 {
		r.Time = time.Duration(in.TimeS * float64(time.Second))
	}
	r.Features = cmp.Or(in.Features, r.Features)
	r.Exclusive = r.Exclusive || in.Exclusive
	return nil
}

func overrideGPUs(spec *model.Spec, count int, kind string) {
	spec.Request.GPUs = model.GPUs{Count: count, Per: model.PerJob, Type: cmp.Or(kind, spec.Request.GPUs.Type)}
	if spec.Script == nil {
		return
	}
	for i := range spec.Script.Directives {
		if d := &spec.Script.Directives[i]; d.Name == "gres" {
			d.Value = strings.Join(slices.DeleteFunc(strings.Split(d.Value, ","), func(item string) bool {
				return item == "gpu" || strings.HasPrefix(item, "gpu:")
			}), ",")
		}
	}
	spec.Script.Directives = slices.DeleteFunc(spec.Script.Directives, func(d model.Directive) bool {
		return strings.HasPrefix(d.Name, "gpus-per-") || d.Name == "gres" && d.Value == ""
	})
}
