package slurm

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// mayReserve reports whether a user is one of those whom Slurm lets make reservations.
func (d *Driver) mayReserve(ctx context.Context, user string, uid int, settings string) bool {
	switch {
	case d.Site.Reserve != nil && !*d.Site.Reserve:
		return false
	case uid == 0, strings.HasSuffix(setting(settings, "SlurmUser"), "("+strconv.Itoa(uid)+")"):
		return true
	case !hasAccounting(settings) || user == "":
		return false
	}
	text, _ := d.Query(ctx, accountingTimeout, "sacctmgr", "--noheader", "--parsable2", "show", "user", "name="+user, "format=adminlevel")
	return slices.ContainsFunc(strings.Fields(text), func(level string) bool { return level == "Operator" || level == "Administrator" })
}

func hasAccounting(settings string) bool {
	return strings.HasSuffix(setting(settings, "AccountingStorageType"), "slurmdbd")
}

// identity is the names by which a reservation may admit a user. A list that is not known is empty.
type identity struct{ users, groups, accounts []string }

// reservations returns those of "scontrol show reservation" that the user, who has these names and accounts, may use.
func (d *Driver) reservations(ctx context.Context, text string, users, accounts []string) ([]model.Reservation, error) {
	all := records(text, "ReservationName")
	if len(all) == 0 {
		return nil, nil
	}
	restricts := func(key string) bool {
		return slices.ContainsFunc(all, func(r map[string]string) bool { return len(names(r[key])) > 0 })
	}
	me := identity{users: users}
	if restricts("Groups") {
		groups, _ := d.Query(ctx, accountingTimeout, "id", "-Gn")
		me.groups = strings.Fields(groups)
	}
	if restricts("Accounts") && len(accounts) > 0 {
		tree, err := d.Query(ctx, accountingTimeout, "sacctmgr", "--noheader", "--parsable2", "show", "associations",
			"cluster="+*d.cluster.Load(), "format=account,parentname")
		if err == nil {
			me.accounts = withAncestors(accounts, tree)
		}
	}
	skew, err := d.Link.Skew(ctx)
	return readReservations(all, me, skew), err
}

// withAncestors adds the accounts above these, going by lines of "account|parent".
func withAncestors(accounts []string, tree string) []string {
	parents := map[string]string{}
	for line := range strings.Lines(tree) {
		if account, parent, _ := strings.Cut(strings.TrimSpace(line), "|"); parent != "" {
			parents[account] = parent
		}
	}
	all := slices.Clone(accounts)
	for i := 0; i < len(all); i++ {
		if parent := parents[all[i]]; parent != "" && !slices.Contains(all, parent) {
			all = append(all, parent)
		}
	}
	return all
}

func readReservations(all []map[string]string, me identity, skew time.Duration) (usable []model.Reservation) {
	for _, r := range all {
		if !admits(r["Users"], me.users) || !admits(r["Groups"], me.groups) || !admits(r["Accounts"], me.accounts) ||
			model.FindTag(r["ReservationName"]) != "" { // that one is a bid's own
			continue
		}
		usable = append(usable, model.Reservation{
			Name: r["ReservationName"], Partition: strings.Join(names(r["PartitionName"]), ","),
			From: command.OnOurClock(readTime(r["StartTime"]), skew), Until: command.OnOurClock(readTime(r["EndTime"]), skew),
		})
	}
	return usable
}

// admits reports whether a list of those who are let in, or with "-" kept out, lets in one of mine.
// What is not known is left for Slurm to judge.
func admits(list string, mine []string) bool {
	listed := names(list)
	if len(listed) == 0 || len(mine) == 0 {
		return true
	}
	return slices.ContainsFunc(mine, func(name string) bool {
		if strings.HasPrefix(list, "-") {
			return !slices.Contains(listed, "-"+name)
		}
		return slices.Contains(listed, name)
	})
}

func names(list string) []string {
	if list == "" || list == "(null)" {
		return nil
	}
	return strings.Split(list, ",")
}
