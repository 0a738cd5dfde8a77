package slurm

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Snapshot implements [site.Driver].
func (d *Driver) Snapshot(ctx context.Context, clusters []string) (model.Snapshot, error) {
	var snapshot model.Snapshot
	info, err := d.link.Info(ctx)
	if err != nil {
		return snapshot, err
	}
	for _, cluster := range append([]string{""}, clusters...) {
		text, err := d.query(ctx, commandTimeout, slices.Concat([]string{"squeue"}, onCluster(cluster), []string{
			"--noheader", "--all", "--states=all", "--user=" + strconv.Itoa(info.UID), format("%i", "%T", "%r", "%k"),
		})...)
		if err != nil {
			return model.Snapshot{}, err
		}
		snapshot.Entries = append(snapshot.Entries, readListing(text, cluster)...)
	}
	if text, err := d.query(ctx, commandTimeout, "sinfo", "--noheader", format("%R", "%C")); err == nil {
		snapshot.Load = model.Load{}
		for _, row := range rows(text, 2) {
			addLoad(snapshot.Load, row[0], row[1])
		}
	}
	return snapshot, nil
}

// addLoad adds a count of cores as sinfo prints it: allocated/idle/other/total.
func addLoad(load model.Load, partition, cores string) {
	if counts := strings.Split(cores, "/"); len(counts) == 4 {
		l := load[partition]
		load[partition] = model.PartitionLoad{Cores: l.Cores + integer(counts[3]), FreeCores: l.FreeCores + integer(counts[1])}
	}
}

var tagPattern = regexp.MustCompile(model.TagPrefix + `j\d+-b\d+-[0-9a-f]{12}`)

func readListing(text, cluster string) []model.Entry {
	var entries []model.Entry
	for _, row := range rows(text, 4) {
		e := model.Entry{
			Handle: model.Handle{ID: row[0], Cluster: cluster},
			State:  row[1], Phase: phases[row[1]], Tag: tagPattern.FindString(row[3]),
		}
		if row[2] != "None" {
			e.Reason, e.Hopeless = row[2], hopeless.MatchString(row[2])
		}
		entries = append(entries, e)
	}
	return entries
}

// phases holds the states whose meaning is sure. COMPLETING and PREEMPTED are not among them, since a
// job that is being requeued passes through both. A job in any other state is left to its pilot's
// records, or until it leaves the queue.
var phases = map[string]model.Phase{
	"PENDING":       model.PhaseWaiting,
	"REQUEUED":      model.PhaseWaiting,
	"REQUEUE_HOLD":  model.PhaseWaiting,
	"CONFIGURING":   model.PhaseRunning,
	"RUNNING":       model.PhaseRunning,
	"SUSPENDED":     model.PhaseRunning,
	"COMPLETED":     model.PhaseEnded,
	"CANCELLED":     model.PhaseEnded,
	"FAILED":        model.PhaseEnded,
	"TIMEOUT":       model.PhaseEnded,
	"NODE_FAIL":     model.PhaseEnded,
	"BOOT_FAIL":     model.PhaseEnded,
	"DEADLINE":      model.PhaseEnded,
	"OUT_OF_MEMORY": model.PhaseEnded,
}

// hopeless matches the reasons of jobs that Slurm accepts and can never start.
var hopeless = regexp.MustCompile(`^(Partition(Node|Time)Limit|PartitionConfig|BadConstraints|DependencyNeverSatisfied|` +
	`(QOS|Assoc)Max\w*Per(Job|Node)(Limit)?|QOSMin\w*|(Account|QOS)NotAllowed|InvalidQOS|ReservationDeleted)$`)

// integer reads a count, ignoring the "+" of a lower bound. Anything else, such as UNLIMITED, is 0.
func integer(s string) int {
	n, _ := strconv.Atoi(strings.TrimSuffix(s, "+"))
	return n
}
