package slurm

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// accountingTimeout is short because jobs can do without the answer, and slurmdbd may be down.
const accountingTimeout = 5 * time.Second

// Describe implements [site.Driver].
func (d *Driver) Describe(ctx context.Context) (model.Description, error) {
	info, err := d.Link.Info(ctx)
	if err != nil {
		return model.Description{}, err
	}
	var nodes, partitions, reservations, settings string
	group, groupCtx := errgroup.WithContext(ctx)
	ask := func(text *string, argv ...string) {
		group.Go(func() (err error) {
			*text, err = d.Query(groupCtx, command.Timeout, argv...)
			return err
		})
	}
	ask(&nodes, "sinfo", "--all", "--noheader", "--exact", format("%R", "%D", "%c", "%m", "%G", "%f", "%C", "%N"))
	ask(&partitions, "scontrol", "--oneliner", "show", "partition")
	ask(&reservations, "scontrol", "--oneliner", "show", "reservation")
	ask(&settings, "scontrol", "show", "config")
	if err := group.Wait(); err != nil {
		return model.Description{}, err
	}

	cluster := setting(settings, "ClusterName")
	d.cluster.Store(&cluster)
	desc := describe(nodes, partitions, settings)
	// Only vgDL needs this, so a site that hides it is still described.
	if text, err := d.Query(ctx, systemsTimeout, "scontrol", "--all", "--oneliner", "show", "node"); err == nil {
		addSystems(&desc, text)
	}
	desc.Lag, desc.MissesEnds = command.Lag(info), true
	user := cmp.Or(info.Env.Get("USER"), info.Env.Get("LOGNAME"))
	desc.Owner = forecast.Hash(user)
	if hasAccounting(settings) {
		text, err := d.Query(ctx, accountingTimeout, "sacctmgr", "--noheader", "--parsable2", "show", "associations",
			"user="+user, "cluster="+cluster, "format=account,qos")
		if desc.Accounts, desc.QOS = readAssociations(text); err != nil || len(desc.Accounts) == 0 {
			desc.NamesUnknown = true
		}
	}
	desc.MayReserve = d.mayReserve(ctx, user, info.UID, settings)
	var users []string
	if user != "" { // later releases show a user as the reservation was given it, which may be by number
		users = []string{user, strconv.Itoa(info.UID)}
	}
	desc.Reservations, err = d.reservations(ctx, reservations, users, desc.Accounts)
	return desc, err
}

func describe(nodes, partitions, settings string) model.Description {
	desc := model.Description{Scheduler: strings.TrimSpace("Slurm " + setting(settings, "SLURM_VERSION")), Slurm: true, Load: model.Load{}}
	states := map[string]string{}
	for _, p := range records(partitions, "PartitionName") {
		partition := model.Partition{
			Name: p["PartitionName"], Default: p["Default"] == "YES",
			MinNodes: integer(p["MinNodes"]), MaxNodes: integer(p["MaxNodes"]), MaxTime: readLimit(p["MaxTime"]),
			Preemptible: p["PreemptMode"] != "" && p["PreemptMode"] != "OFF",
		}
		// A partition that is DOWN still queues jobs, and one that drains may open again.
		if states[partition.Name] = p["State"]; p["State"] == "INACTIVE" {
			partition.Closed = "is inactive"
		}
		desc.Partitions = append(desc.Partitions, partition)
	}

	for _, row := range rows(nodes, 8) {
		i := slices.IndexFunc(desc.Partitions, func(p model.Partition) bool { return p.Name == row[0] })
		if i < 0 || integer(row[1]) == 0 {
			continue
		}
		shape := model.Shape{Count: integer(row[1]), Cores: integer(row[2]), GPUs: readGPUs(row[4])}
		if megabytes := integer(row[3]); megabytes > 1 { // 1 is the default of a site that does not say
			shape.Memory = int64(megabytes) * model.MiB
		}
		if row[5] != "(null)" {
			shape.Features = strings.Split(row[5], ",")
		}
		shape.Names, _ = hostlist.Expand(row[7]) // without them, a script's node list is left out
		desc.Partitions[i].Shapes = append(desc.Partitions[i].Shapes, shape)
		addLoad(desc.Load, row[0], states[row[0]], row[6])
	}
	return desc
}

var socketAffinity = regexp.MustCompile(`\([^)]*\)`)

// readGPUs reads generic resources such as "gpu:a100:4(S:0-1),gpu:2,tmp:100G".
func readGPUs(gres string) map[string]int {
	var gpus map[string]int
	for item := range strings.SplitSeq(socketAffinity.ReplaceAllString(gres, ""), ",") {
		fields := slices.DeleteFunc(strings.Split(item, ":"), func(f string) bool { return f == "no_consume" })
		if len(fields) == 0 || fields[0] != "gpu" {
			continue
		}
		count := 1
		if n := integer(fields[len(fields)-1]); n > 0 || fields[len(fields)-1] == "0" {
			count, fields = n, fields[:len(fields)-1]
		}
		if gpus == nil {
			gpus = map[string]int{}
		}
		gpus[strings.Join(fields[1:], ":")] += count
	}
	return gpus
}

// readAssociations reads lines of "account|qos,qos".
func readAssociations(text string) (accounts, qos []string) {
	for line := range strings.Lines(text) {
		if account, list, ok := strings.Cut(strings.TrimSpace(line), "|"); ok {
			accounts = append(accounts, account)
			qos = append(qos, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
		}
	}
	slices.Sort(accounts)
	slices.Sort(qos)
	return slices.Compact(accounts), slices.Compact(qos)
}
