package sbatch

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/model"
)

// memoryOptions maps each unit for which memory can be stated to its option.
var memoryOptions = map[model.Per]string{
	model.PerNode: "mem",
	model.PerCore: "mem-per-cpu",
	model.PerGPU:  "mem-per-gpu",
}

// request takes the settings that state resources and time.
func (r *reader) request(set *settings) (model.Request, error) {
	if err := r.atMostOne(set, "mem", "mem-per-cpu", "mem-per-gpu"); err != nil {
		return model.Request{}, err
	}
	if err := r.atMostOne(set, "cpus-per-task", "cpus-per-gpu"); err != nil {
		return model.Request{}, err
	}
	// Each value is sound by now, so only the counts together can be at fault. The last of the
	// layout is what made them so.
	blame := cmp.Or(
		lastLine(set, "nodes", "ntasks", "ntasks-per-node"),
		lastLine(set, "cpus-per-task", "cpus-per-gpu"))
	if features := set.get("constraint"); len(features.value) > model.MaxFeatures {
		blame = features.line
	}
	nodesLine, perGPU := set.get("nodes").line, set.get("mem-per-gpu")

	nodes := valueOf(set.take("nodes"), parseNodes)
	req := model.Request{
		Nodes:        nodes.least,
		MaxNodes:     nodes.most,
		Tasks:        valueOf(set.take("ntasks"), parseCount),
		TasksPerNode: valueOf(set.take("ntasks-per-node"), parseCount),
		CoresPerTask: valueOf(set.take("cpus-per-task"), parseCount),
		CoresPerGPU:  valueOf(set.take("cpus-per-gpu"), parseCount),
		Memory:       takeMemory(set),
		GPUs:         r.takeGPUs(set),
		Features:     set.take("constraint").value,
		Exclusive:    takeExclusive(set),
		Time:         wholeMinutes(valueOf(set.take("time"), ParseTime)),
	}
	if 0 < req.Tasks && req.Tasks < req.Nodes {
		r.Noticef(nodesLine, "%s cannot use %s, so the job asks for %d, as it would with sbatch",
			model.Count(req.Tasks, "task"), model.Count(req.Nodes, "node"), req.Tasks)
		req.Nodes, req.MaxNodes = req.Tasks, 0
	}
	// This is no error, because the command line may yet add the GPUs.
	if perGPU.stated() && req.GPUs.Count == 0 {
		r.Noticef(perGPU.line, "--mem-per-gpu needs GPUs, and the script asks for none: add --gpus")
	}
	if err := req.Validate(); err != nil {
		return model.Request{}, r.Errorf(blame, "%v", err)
	}
	return req, nil
}

// atMostOne reports two options that sbatch does not take together.
func (r *reader) atMostOne(set *settings, names ...string) error {
	var first setting
	for _, s := range set.only(names...) {
		if first.stated() {
			return r.Errorf(s.line, "--%s conflicts with --%s on line %d: keep one of them", s.name, first.name, first.line)
		}
		first = s
	}
	return nil
}

// lastLine returns the last line that states one of the named options, or 0.
func lastLine(set *settings, names ...string) int {
	line := 0
	for _, s := range set.only(names...) {
		line = s.line
	}
	return line
}

func takeMemory(set *settings) model.Memory {
	for per, name := range memoryOptions {
		s := set.take(name)
		switch bytes := valueOf(s, parseSize); {
		case bytes > 0:
			return model.Memory{Bytes: bytes, Per: per}
		case s.stated() && per != model.PerGPU:
			// Zero is all that the node has, even for a core. For a GPU, sbatch ignores it.
			return model.Memory{Per: model.PerNode}
		}
	}
	return model.Memory{}
}

// takeExclusive leaves --exclusive=user and its like, which share a node with some jobs.
func takeExclusive(set *settings) bool {
	if v := set.get("exclusive").value; v != "" && !strings.EqualFold(v, "exclusive") {
		return false
	}
	return set.take("exclusive").stated()
}
