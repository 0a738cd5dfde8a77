package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

func (a *app) usageCommand() *cobra.Command {
	var opts client.UsageOptions
	var since, until string
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum the hours, the costs and the penalties",
		Long: `Sum the core- and GPU-hours that were used and idle, their cost, and the penalties for broken agreements.
A charge counts in the period in which it ended. What live bids have held so far is included, and marked.`,
		Example: `  berth usage --by site,month
  berth usage --since 7d --site alpha
  berth usage --by user,day --since 2027-01-01 --until 2027-02-01 --csv`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asCSV && a.json {
				return model.Invalidf("--csv with --json: give one or the other")
			}
			zone, err := userZone(&opts.Zone)
			if err != nil {
				return err
			}
			now := time.Now().In(zone)
			if err := cmp.Or(setBound(&opts.Since, "since", since, now), setBound(&opts.Until, "until", until, now)); err != nil {
				return err
			}
			usage, err := ask(cmd.Context(), a, (*client.Client).Usage, opts)
			if err != nil {
				return err
			}
			if asCSV {
				return writeUsageCSV(a.stdout, usage)
			}
			return present(a, usage, printUsage)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.Var(value{"WHAT,...", func(s string) error {
		opts.By = append(opts.By, strings.Split(strings.ReplaceAll(s, " ", ""), ",")...)
		return nil
	}}, "by", "sum by user, site or queue, and by day, week or month (default: site)")
	f.Var(textValue("TIME", &since), "since", "count from this time, such as 2027-01-05, '2027-01-05 10:00' or 7d (ago)")
	f.Var(textValue("TIME", &until), "until", "count what ended before this time")
	f.Var(textValue("NAME", &opts.Site), "site", "count only this site, or pool of hosts")
	f.Var(textValue("NAME", &opts.User), "user", "count only this user")
	f.Var(textValue("NAME", &opts.Project), "project", "count only this project")
	f.Var(textValue("NAME", &opts.Zone), "zone", "the time zone of the times and periods (default: this machine's)")
	f.BoolVar(&asCSV, "csv", false, "print the rows as CSV")
	_ = cmd.RegisterFlagCompletionFunc("site", completeSites)
	_ = cmd.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(texts(ledger.Dimensions), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// setBound reads one end of a period: a date, a date and a time, or how long ago.
func setBound(t *time.Time, flag, text string, now time.Time) (err error) {
	dated := strings.Count(text, "-") >= 2
	switch age, notAge := model.ParseDuration(text); {
	case text == "":
		return nil
	case dated && !strings.Contains(text, ":"):
		*t, err = time.ParseInLocation("2006-1-2", strings.TrimSpace(text), now.Location())
	case dated:
		*t, err = model.ParseTime(text, now, time.Time{})
	case notAge == nil && !strings.Contains(text, ":"): // 10:00 would more likely be meant as a time of day
		*t = now.Add(-age)
	}
	if err != nil || t.IsZero() {
		return model.Invalidf("--%s %q: want a date such as 2027-01-05, a time such as '2027-01-05 10:00', or how long ago, such as 7d", flag, text)
	}
	return nil
}

// keyCells returns what a row's charges have in common.
func keyCells(by []string, row client.UsageRow) []string {
	key := ledger.Key{User: orZero(row.User), Project: orZero(row.Project), Site: orZero(row.Site), Queue: orZero(row.Queue), Period: orZero(row.Period)}
	cells := make([]string, len(by))
	for i, dimension := range by {
		cells[i] = key.Of(ledger.Dimension(dimension))
	}
	return cells
}

func printUsage(w io.Writer, u client.Usage) {
	gpus := u.Total.GPUHours+u.Total.IdleGPUHours > 0
	t := newTable(w)
	line := func(key, cores, gpu []string, rest ...string) {
		if !gpus {
			gpu = nil
		}
		t.row(slices.Concat(key, cores, gpu, rest)...)
	}
	sums := func(key []string, s client.UsageSum) {
		line(key, []string{hoursText(s.CoreHours), hoursText(s.IdleCoreHours)}, []string{hoursText(s.GPUHours), hoursText(s.IdleGPUHours)},
			s.Cost, owedText(s.SitePenalties, s.SiteViolations), owedText(s.BerthPenalties, s.BerthViolations), map[bool]string{true: "*"}[s.Live])
	}
	line(strings.Fields(strings.ToUpper(strings.Join(u.By, " "))), []string{"CORE-HOURS", "IDLE"}, []string{"GPU-HOURS", "IDLE"}, "COST", "SITES OWE", "BERTH OWES", "")
	for _, row := range u.Rows {
		key := keyCells(u.By, row)
		if i := slices.Index(u.By, string(ledger.BySite)); i >= 0 && row.Site == nil {
			key[i] = "(" + client.Berth + ")"
		}
		sums(key, row.UsageSum)
	}
	sums(append([]string{"total"}, make([]string, len(u.By)-1)...), u.Total)
	t.flush()
	if u.Total.Live {
		fmt.Fprintf(w, "* with what live bids have held so far, at a cost of %s\n", u.Total.LiveCost)
	}
	printAllowances(w, u.Allowances)
}

func hoursText(h float64) string {
	if h > 0 && h < 0.005 {
		return "<0.01"
	}
	return fmt.Sprintf("%.2f", h)
}

func owedText(amount string, violations int) string {
	if violations == 0 {
		return amount
	}
	return fmt.Sprintf("%s (%s)", amount, model.Count(violations, "violation"))
}

func printAllowances(w io.Writer, allowances []client.Allowance) {
	if len(allowances) == 0 {
		return
	}
	fmt.Fprintln(w)
	t := newTable(w, "ALLOWANCE", "OF", "LIMIT", "SPENT", "LEFT", "SINCE")
	for _, x := range allowances {
		for i, l := range []*client.Limit{x.Cost, x.CoreHours, x.GPUHours} {
			if l != nil {
				t.row(x.Site, []string{"cost", "core-hours", "GPU-hours"}[i], l.Limit, l.Spent, l.Left, clock(x.Since))
			}
		}
	}
	t.flush()
}

// writeUsageCSV leaves the total out, so that a column can be summed.
func writeUsageCSV(w io.Writer, u client.Usage) error {
	rows := [][]string{slices.Concat(u.By, []string{
		"core_hours", "idle_core_hours", "gpu_hours", "idle_gpu_hours", "cost", "live", "live_cost",
		"site_violations", "site_penalties", "berth_violations", "berth_penalties",
	})}
	number := func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
	for _, r := range u.Rows {
		cells := keyCells(u.By, r)
		for i, cell := range cells {
			cells[i] = text.Inert(oneLine(cell))
		}
		rows = append(rows, append(cells, number(r.CoreHours), number(r.IdleCoreHours), number(r.GPUHours), number(r.IdleGPUHours),
			r.Cost, strconv.FormatBool(r.Live), r.LiveCost, strconv.Itoa(r.SiteViolations), r.SitePenalties, strconv.Itoa(r.BerthViolations), r.BerthPenalties))
	}
	return csv.NewWriter(w).WriteAll(rows)
}
