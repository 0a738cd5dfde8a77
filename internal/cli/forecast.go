package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

func (a *app) forecastCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forecast [flags] [SCRIPT]",
		Short: "Forecast how long a job would wait",
		Long: `Say how long a job would wait in each queue if it were submitted now. Nothing is submitted.
It takes a batch script and the flags of run, and exits with 125 if no queue can serve the job.`,
		Example: `  berth forecast --cores 64 --time 2h
  berth forecast train.sbatch --site alpha`,
		Args: cobra.ArbitraryArgs,
	}
	cmd.AddCommand(a.backtestCommand(), a.trainCommand())
	r := a.requestFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if word := mistyped(cmd, args); word != "" {
			return usageError(cmd, fmt.Sprintf("unknown command %q", args[0]), word)
		}
		r.Inputs = nil // the wait does not depend on them
		spec, err := r.read(cmd, args)
		if err != nil {
			return err
		}
		f, err := ask(cmd.Context(), a, (*client.Client).Forecast, spec)
		if err != nil {
			return err
		}
		a.tell(f.Notices)
		if err := present(a, f, printForecast); err != nil || slices.ContainsFunc(f.Queues, served) {
			return err
		}
		return exitCode(exitNoRun)
	}
	return cmd
}

// mistyped returns the subcommand that was probably meant by what is no script.
func mistyped(cmd *cobra.Command, args []string) string {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 || strings.ContainsAny(args[0], "./") || isFile(args[0]) {
		return ""
	}
	return suggestCommand(cmd, args[0])
}

func served(q client.QueueForecast) bool { return q.Wait != nil }

func queueName(q client.QueueForecast) string { return model.Where(q.Site, orZero(q.Queue)) }

func printForecast(w io.Writer, f client.Forecast) {
	soonestFirst := slices.DeleteFunc(slices.Clone(f.Queues), func(q client.QueueForecast) bool { return !served(q) })
	slices.SortStableFunc(soonestFirst, func(a, b client.QueueForecast) int { return cmp.Compare(a.Wait.MedianS, b.Wait.MedianS) })
	if len(soonestFirst) > 0 {
		printWaits(w, soonestFirst)
		printHints(w, f)
	}
	if len(soonestFirst) == len(f.Queues) {
		return
	}
	if len(soonestFirst) > 0 {
		fmt.Fprintln(w)
	}
	t := newTable(w, "NO FORECAST", "WHY")
	for _, q := range f.Queues {
		if !served(q) {
			t.row(queueName(q), orZero(q.Reason))
		}
	}
	t.flush()
}

func printWaits(w io.Writer, queues []client.QueueForecast) {
	var axis strings.Builder
	for _, odds := range queues[0].Wait.Odds {
		fmt.Fprintf(&axis, "%-4s", model.FormatDuration(seconds(odds.WithinS)))
	}
	t := newTable(w, "QUEUE", "MEDIAN", "95% BOUND", axis.String(), "")
	for _, q := range queues {
		var notes []string
		if q.Wait.LittleHistory {
			notes = append(notes, littleHistory)
		}
		if q.Wait.ListedAt == nil {
			notes = append(notes, "the queue is not listed yet")
		}
		t.row(queueName(q), roughly(seconds(q.Wait.MedianS)), roughly(seconds(q.Wait.BoundS)), chart(q.Wait.Odds), strings.Join(notes, "; "))
	}
	t.flush()
	fmt.Fprintln(w, "\nThe bars show the chance of starting within each time.")
}

// chart draws a bar for each chance. Only a chance that reaches the bound's gets a full one.
func chart(odds []client.Odds) string {
	var bars strings.Builder
	heights := []rune("▁▂▃▄▅▆▇█")
	for _, o := range odds {
		height := int(min(o.Probability/forecast.Confidence, 1) * float64(len(heights)-1))
		fmt.Fprintf(&bars, "%c%[1]c%[1]c ", heights[height])
	}
	return bars.String()
}

func printHints(w io.Writer, f client.Forecast) {
	for _, q := range f.Queues {
		for _, h := range q.Hints {
			less := model.Count(h.Cores, "core")
			if h.Cores == f.Cores {
				less = "--time " + model.FormatDuration(seconds(orZero(h.TimeS)))
			}
			fmt.Fprintf(w, "With %s it would start much sooner at %s: median %s, 95%% bound %s.\n",
				less, printable(queueName(q)), roughly(seconds(h.MedianS)), roughly(seconds(h.BoundS)))
		}
	}
}
