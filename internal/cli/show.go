package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show a job or a slot, with its bids, or an agreement",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeIDs,
		RunE: func(cmd *cobra.Command, args []string) error {
			whole, _, _ := strings.Cut(args[0], ".")
			if _, err := model.ParseAgreementID(whole); err == nil {
				return a.showAgreement(cmd.Context(), args[0])
			}
			f, err := a.find(cmd.Context(), args[0])
			switch {
			case err != nil:
				return err
			case f.slot != nil:
				return present(a, *f.slot, printSlot)
			}
			return present(a, *f.job, printJob)
		},
	}
}

func printJob(w io.Writer, job client.Job) {
	t := newTable(w)
	t.field("Job", fmt.Sprintf("%s (%s)", job.ID, job.Name))
	t.field("Command", commandLine(job.Command))
	t.field("State", string(job.State))
	t.field("Exit code", exitText(job))
	t.field("Reason", orZero(job.Reason))
	t.field("Warning", orZero(job.Warning))
	t.field("Site", orZero(job.Site))
	t.field("Folder", orZero(job.Dir))
	t.field("Slot", job.Slot)
	t.field("Agreement", orZero(job.Agreement))
	t.field("Pool", orZero(job.Pool))
	arrayFields(t, job)
	t.field("Series", orZero(job.Series))
	if job.Attempts > 1 {
		t.field("Attempts", strconv.Itoa(job.Attempts))
	}
	t.field("Submitted", clock(&job.SubmittedAt))
	if job.State == client.Pending {
		t.field("Waits for", waitsFor(job))
		t.field("Earliest start", clock(job.EarliestStart))
		t.field("Latest start", clock(job.LatestStart))
		t.field("Chance", percent(job.Probability))
	}
	outlookFields(t, job.Forecast)
	t.field("Started", clock(job.StartedAt))
	t.field("Ended", clock(job.EndedAt))
	t.field("Results", strings.Join(job.Notices, "\n"))
	t.flush()
	printBids(w, job.Bids)
}

// commandLine returns argv as it would be typed.
func commandLine(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'`$\\*?[]{}()<>|&;#~!") {
			words[i] = platform.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

func printBids(w io.Writer, bids []client.Bid) {
	if len(bids) == 0 {
		return
	}
	fmt.Fprintln(w)
	t := newTable(w, "BID", "QUEUE", "NATIVE ID", "STATE", "IDLE", "REASON")
	for _, b := range bids {
		state := b.State
		if b.Standing {
			state += ", favourite"
		}
		if native := orZero(b.NativeState); native != "" && !model.BidState(b.State).Final() {
			state += " (" + native + ")"
		}
		idle := model.FormatDuration(seconds(b.IdleS))
		t.row(b.ID, model.Where(b.Site, b.Queue), orZero(b.NativeID), state, idle, orZero(b.Reason))
	}
	t.flush()
}
