package pbs

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Resources returns a request as the values of qsub's -l, for OpenPBS and PBS Pro: select, place and
// walltime. Features and the type of GPU have no standard names there, and are left out.
func Resources(r model.Request) []string {
	groups, place := r.Spread(), ""
	switch {
	case r.Floats() && r.Memory.Per != model.PerNode && (r.GPUs.Count == 0 || r.GPUs.Per == model.PerTask):
		one := r // a chunk for each task, wherever there is room
		one.Tasks = 1
		groups, place = one.Spread(), "free"
		groups[0].Count = r.Tasks
	case r.MinNodes() > 1:
		place = "scatter"
	}
	if r.Exclusive || r.Memory == (model.Memory{Per: model.PerNode}) {
		place = strings.TrimPrefix(place+":excl", ":")
	}

	chunks := make([]string, len(groups))
	for i, g := range groups {
		chunks[i] = fmt.Sprintf("%d:ncpus=%d", g.Count, g.Cores)
		if r.TotalTasks() > 1 {
			chunks[i] += fmt.Sprintf(":mpiprocs=%d:ompthreads=%d", g.Tasks, g.Cores/g.Tasks)
		}
		if g.Memory > 0 {
			chunks[i] += fmt.Sprintf(":mem=%dmb", model.CeilDiv(g.Memory, model.MiB))
		}
		if g.GPUs > 0 {
			chunks[i] += fmt.Sprintf(":ngpus=%d", g.GPUs)
		}
	}
	all := []string{"select=" + strings.Join(chunks, "+")}
	if place != "" {
		all = append(all, "place="+place)
	}
	if r.Time > 0 && r.Time != model.Unlimited {
		all = append(all, "walltime="+model.FormatHMS(r.Time))
	}
	return all
}
