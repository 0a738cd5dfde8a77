package slurm

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// purgeAfter has Slurm remove a reservation that has begun and has had no job for so long.
const purgeAfter = "00:02:00"

// reserve makes the reservation of a submission, or leaves none. begin is zero for now.
//
// A reservation can't be asked for in a job's terms, so sbatch --test-only picks the nodes, and
// afterwards confirms that the job fits what was reserved.
func (s *submission) reserve(ctx context.Context, begin time.Time) error {
	length := cmp.Or(s.bid.Time, s.spec.Limit())
	if length == 0 {
		return command.ErrEndless
	}
	start := "now"
	if !begin.IsZero() {
		start = instant(begin)
	}
	need, err := s.survey(ctx, "--begin="+start)
	if err != nil {
		return noReservation(err)
	}
	var first error // the later ways are only fallbacks
	for _, size := range need.sizes(s.spec.Request.Features) {
		_, err = s.Query(ctx, command.Timeout, slices.Concat([]string{
			"scontrol", "create", "reservation", "ReservationName=" + s.bid.Tag, "Users=" + strconv.Itoa(s.info.UID),
			"PartitionName=" + need.partition, "StartTime=" + start, "Duration=" + sbatch.FormatTime(length), "Flags=PURGE_COMP=" + purgeAfter,
		}, size)...)
		if err == nil {
			if err = s.confirm(ctx, need, start); err == nil {
				return nil
			}
		}
		if first = cmp.Or(first, err); s.Unreserve(ctx, s.bid) != nil { // the bid's tidying tries again
			break
		}
	}
	return noReservation(first)
}

// noReservation returns a refusal, since nothing has been queued, unless the link is to blame.
func noReservation(err error) error {
	f := model.AsFault(err)
	switch {
	case f.CutsLink():
		return err
	case f.Kind == model.FaultBusy:
	case noAnswer.MatchString(f.Msg):
		f.Kind = model.FaultRefused
	default:
		f.Kind = model.FaultImpossible
	}
	why, _, _ := strings.Cut(f.Msg, "; Note, unless") // a hint that has no bearing here
	return model.Faultf(f.Kind, "no reservation could be made: %s", why)
}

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
	threads := f.nodes[0].threads
	for i, n := range f.nodes {
		names, cores = append(names, n.name), append(cores, strconv.Itoa(model.CeilDiv(cpus[i], n.threads)))
		threads = min(threads, n.threads)
	}
	named := []string{"Nodes=" + strings.Join(names, ",")}
	if f.whole {
		return [][]string{named}
	}
	named = append(named, "CoreCnt="+strings.Join(cores, ","))
	pooled := []string{"CoreCnt=" + strconv.Itoa(model.CeilDiv(f.cpus, threads))}
	if len(f.nodes) == 1 {
		pooled = append(pooled, "NodeCnt=1")
	}
	if features != "" {
		pooled = append(pooled, "Features="+features)
	}
	return [][]string{named, pooled}
}

// confirm reads the reservation back, because Slurm 22.05 makes a smaller one without a word.
func (s *submission) confirm(ctx context.Context, need footprint, start string) error {
	text, err := s.Query(ctx, command.Timeout, "scontrol", "--oneliner", "show", "reservation", s.bid.Tag)
	if err != nil {
		return err
	}
	cpus := 0
	for _, r := range records(text, "ReservationName") {
		count, _, _ := strings.Cut(strings.TrimPrefix(r["TRES"], "cpu="), ",")
		cpus = max(integer(count), integer(r["CoreCnt"]))
	}
	if cpus < need.cpus {
		return fmt.Errorf("only %d of its %s were free", cpus, model.Count(need.cpus, "core"))
	}
	if _, err := s.run(ctx, "--test-only", "--begin="+start, "--reservation="+s.bid.Tag); err != nil {
		return fmt.Errorf("the job does not fit the cores that were free: %w", err)
	}
	return nil
}

// Unreserve implements [site.Reserver].
func (d *Driver) Unreserve(ctx context.Context, bid *model.Bid) error {
	_, err := d.Query(ctx, command.Timeout, "scontrol", "delete", "ReservationName="+bid.Tag)
	if err == nil || noAnswer.MatchString(err.Error()) {
		return err
	}
	// A user who may not delete reservations is told so even of one that was never made.
	text, showErr := d.Query(ctx, command.Timeout, "scontrol", "--oneliner", "show", "reservation")
	if showErr == nil && !strings.Contains(text, "ReservationName="+bid.Tag+" ") {
		return nil
	}
	return err
}
