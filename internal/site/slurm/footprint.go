package slurm

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// footprint is what a job would take of a partition.
type footprint struct {
	partition string
	nodes     []nodeSize
	cpus      int
	perTask   int
	whole     bool // it needs the nodes to itself
}

type nodeSize struct {
	name          string
	cpus, threads int // threads are for one core
	memory        int64
}

// threads returns the fewest that a core of the nodes has.
func (f footprint) threads() int {
	return slices.MinFunc(f.nodes, func(a, b nodeSize) int { return cmp.Compare(a.threads, b.threads) }).threads
}

// survey finds the footprint of the submission. Reserving cores holds neither GPUs nor memory, so a
// job that needs GPUs, or more than its cores' part of the memory, gets whole nodes.
func (s *submission) survey(ctx context.Context, begin string) (footprint, error) {
	r := s.spec.Request
	f, err := s.probe(ctx, begin)
	if err != nil {
		return f, err
	}
	var cpus, memory float64
	for _, n := range f.nodes {
		cpus, memory = cpus+float64(n.cpus), memory+float64(n.memory)
	}
	if r.Memory.Per == model.PerNode {
		r.Nodes = len(f.nodes)
	}
	heavy := r.Memory == model.Memory{Per: model.PerNode} || float64(r.TotalMemory()) > memory*float64(f.cpus)/cpus
	if f.whole = float64(f.cpus) >= cpus; !f.whole && (heavy || r.GPUs.Count > 0) {
		f, err = s.probe(ctx, begin, "--exclusive")
		f.whole = true
	}
	return f, err
}

var forecastStart = regexp.MustCompile(`using (\d+) processors on nodes (\S+) in partition (\S+)`)

// probe asks where the job would run, and queues nothing.
func (s *submission) probe(ctx context.Context, options ...string) (footprint, error) {
	out, err := s.run(ctx, append(options, "--test-only")...)
	if err != nil {
		return footprint{}, err
	}
	m := forecastStart.FindStringSubmatch(out.Stderr + out.Stdout)
	if m == nil {
		return footprint{}, fmt.Errorf("sbatch --test-only names no nodes: %s", manners.Complaint("sbatch", out))
	}
	f := footprint{partition: m[3], cpus: integer(m[1]), perTask: max(s.spec.Request.CoresPerTask, 1)}
	names, err := hostlist.Expand(m[2])
	if len(names) == 0 {
		return f, cmp.Or(err, fmt.Errorf("sbatch --test-only names no nodes: %s", m[0]))
	}
	text, err := s.Query(ctx, command.Timeout, "sinfo", "--all", "--noheader", "--Node", "--nodes="+m[2], format("%N", "%c", "%Z", "%m"))
	sizes := map[string]nodeSize{}
	for _, row := range rows(text, 4) {
		sizes[row[0]] = nodeSize{row[0], integer(row[1]), max(integer(row[2]), 1), int64(integer(row[3])) * model.MiB}
	}
	for _, name := range names {
		if sizes[name].cpus == 0 {
			return f, cmp.Or(err, fmt.Errorf("sinfo does not show the node %s", name))
		}
		f.nodes = append(f.nodes, sizes[name])
	}
	return f, nil
}

// sizes returns the ways of asking for a footprint, best first. Slurm does not say how it would share
// tasks out among nodes, so if even shares are not free, it is left to find the cores itself.
func (f footprint) sizes(features string) [][]string {
	cpus := make([]int, len(f.nodes))
	for left, dealt := f.cpus, true; left > 0 && dealt; {
		dealt = false
		for i, n := range f.nodes {
			if left > 0 && cpus[i]+f.perTask <= n.cpus {
				cpus[i], left, dealt = cpus[i]+f.perTask, left-f.perTask, true
			}
		}
	}
	var names, cores []string
	most := 0
	for i, n := range f.nodes {
		names, cores = append(names, n.name), append(cores, strconv.Itoa(model.CeilDiv(cpus[i], n.threads)))
		most = max(most, model.CeilDiv(cpus[i], n.threads))
	}
	nodes := "Nodes=" + strings.Join(names, ",")
	if f.whole {
		return [][]string{{nodes}}
	}
	// Slurm 22.05 takes a count for each node, and 24.11 only one count for every node. Its "cpu" is a core there.
	each, every := []string{nodes, "CoreCnt=" + strings.Join(cores, ",")}, []string{nodes, "TRESPerNode=cpu=" + strconv.Itoa(most)}
	pooled := []string{"CoreCnt=" + strconv.Itoa(model.CeilDiv(f.cpus, f.threads()))}
	if len(f.nodes) == 1 {
		pooled = append(pooled, "NodeCnt=1")
	}
	if features != "" {
		pooled = append(pooled, "Features="+features)
	}
	switch {
	case len(f.nodes) == 1:
		return [][]string{each, pooled}
	case slices.Min(cpus) == slices.Max(cpus):
		return [][]string{each, every, pooled}
	}
	return [][]string{each, pooled, every} // the last is more than the job needs
}
