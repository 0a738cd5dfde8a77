package slurm

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// Snapshot implements [site.Driver].
func (d *Driver) Snapshot(ctx context.Context, clusters []string) (model.Snapshot, error) {
	var snapshot model.Snapshot
	info, err := d.Link.Info(ctx)
	if err != nil {
		return snapshot, err
	}
	for _, cluster := range append([]string{""}, clusters...) {
		l := listing{cluster: cluster, uid: strconv.Itoa(info.UID), mark: rand.Text()[:8]}
		out, err := d.Run(ctx, command.Timeout, l.command())
		if err != nil {
			return model.Snapshot{}, err
		}
		l.read(&snapshot, out.Stdout, out.At)
	}
	if text, err := d.Query(ctx, command.Timeout, "sinfo", "--noheader", format("%R", "%a", "%C")); err == nil {
		snapshot.Load = model.Load{}
		for _, row := range rows(text, 3) {
			addLoad(snapshot.Load, row[0], row[1], row[2])
		}
	}
	return snapshot, nil
}

// addLoad adds a count of cores as sinfo prints it: allocated/idle/other/total. A partition that is down
// takes jobs and starts none, so its idle cores are not free.
func addLoad(load model.Load, partition, state, cores string) {
	if counts := strings.Split(cores, "/"); len(counts) == 4 {
		l := load[partition]
		if l.Cores += integer(counts[3]); !strings.EqualFold(state, "down") {
			l.FreeCores += integer(counts[1])
		}
		load[partition] = l
	}
}

// listing is one call of squeue, for all the jobs that the site shows.
type listing struct {
	cluster, uid string
	// mark begins each row. Being random, it keeps a line in somebody's comment from passing for one.
	mark string
}

// The columns of a listing. The comment is last, since it may hold anything.
const (
	colMark = iota
	colID
	colState
	colReason
	colUID
	colUser
	colKey
	colPartitions
	colCores
	colLimit
	colSubmit
	colStart
	colComment
	columns
)

func (l listing) command() []string {
	return slices.Concat([]string{"squeue"}, onCluster(l.cluster), []string{
		"--noheader", "--all", "--states=all", "--sort=-p,i",
		format(l.mark, "%i", "%T", "%r", "%U", "%u", "%A", "%P", "%C", "%l", "%V", "%S", "%k"),
	})
}

// read adds what squeue printed at that time, by the site's clock, to the snapshot.
func (l listing) read(snapshot *model.Snapshot, text string, now time.Time) {
	for _, row := range rows(text, columns) {
		if row[colMark] != l.mark {
			continue
		}
		var tag string
		if row[colUID] == l.uid {
			tag = model.FindTag(row[colComment])
			e := model.Entry{
				Handle: model.Handle{ID: row[colID], Cluster: l.cluster},
				State:  row[colState], Phase: phases[row[colState]], Tag: tag,
			}
			if reason := row[colReason]; reason != "None" {
				e.Reason, e.Hopeless = reason, hopeless.MatchString(reason)
			}
			snapshot.Entries = append(snapshot.Entries, e)
		}
		if o, competes := readOther(row, now); competes && tag == "" && l.cluster == "" {
			snapshot.Others = append(snapshot.Others, o)
		}
	}
}

// readOther returns a job as a competitor, unless it has ended or waits for more than its turn.
func readOther(row []string, now time.Time) (o model.Other, competes bool) {
	since := func(col int) time.Duration { return command.Since(now, readTime(row[col])) }
	switch phase := phases[row[colState]]; {
	case phase == model.PhaseRunning:
		o.Running, o.Ran = true, since(colStart)
	case phase != model.PhaseWaiting || !inLine.MatchString(row[colReason]):
		return o, false
	}
	o.Key, o.Cores, o.Waited = int64(integer(row[colKey])), integer(row[colCores]), max(since(colSubmit)-o.Ran, 0)
	o.Owner, o.Limit = forecast.Hash(row[colUser]), readLimit(row[colLimit])
	o.Partition, _, _ = strings.Cut(row[colPartitions], ",")
	return o, o.Cores > 0
}

// inLine matches the reasons of jobs that wait only for their turn.
var inLine = regexp.MustCompile(`^(None|Priority|Resources|Nodes required for job are .*)$`)

// phases holds the states whose meaning is sure. COMPLETING and PREEMPTED are not among them, since a
// job that is being requeued passes through both. A job in any other state is left to its pilot's
// records, or until it leaves the queue.
var phases = map[string]model.Phase{
	"PENDING":       model.PhaseWaiting,
	"REQUEUED":      model.PhaseWaiting,
	"REQUEUE_HOLD":  model.PhaseWaiting,
	"REQUEUE_FED":   model.PhaseWaiting,
	"RESV_DEL_HOLD": model.PhaseWaiting,
	"SPECIAL_EXIT":  model.PhaseWaiting,
	"CONFIGURING":   model.PhaseRunning,
	"RUNNING":       model.PhaseRunning,
	"SUSPENDED":     model.PhaseRunning,
	"STOPPED":       model.PhaseRunning,
	"COMPLETED":     model.PhaseEnded,
	"CANCELLED":     model.PhaseEnded,
	"FAILED":        model.PhaseEnded,
	"TIMEOUT":       model.PhaseEnded,
	"NODE_FAIL":     model.PhaseEnded,
	"BOOT_FAIL":     model.PhaseEnded,
	"DEADLINE":      model.PhaseEnded,
	"OUT_OF_MEMORY": model.PhaseEnded,
}

// hopeless matches the reasons of jobs that Slurm accepts and can never start, or has itself put on hold for good.
var hopeless = regexp.MustCompile(`^(Partition(Node|Time)Limit|PartitionConfig|BadConstraints|DependencyNeverSatisfied|` +
	`(QOS|Assoc)Max\w*Per(Job|Node)(Limit)?|QOSMin\w*|(Account|QOS)NotAllowed|InvalidQOS|ReservationDeleted|Reservation \S+ was deleted|` +
	`JobHoldMaxRequeue|[a-z_ ]+ requeued held)$`)
