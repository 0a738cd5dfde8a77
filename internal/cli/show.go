package cli

import (
	"cmp"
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

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "explain ID",
		Short:             "Say why each queue was or was not chosen, and what has happened",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeIDs,
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := a.findBooked(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if f.slot != nil {
				explanation, err := ask(cmd.Context(), a, (*client.Client).ExplainSlot, f.slot.ID)
				if err != nil {
					return err
				}
				return present(a, explanation, printSlotExplanation)
			}
			explanation, err := ask(cmd.Context(), a, (*client.Client).Explain, f.job.ID)
			if err != nil {
				return err
			}
			return present(a, explanation, printExplanation)
		},
	}
}

func printExplanation(w io.Writer, x client.Explanation) {
	headline := fmt.Sprintf("%s (%s): %s", x.ID, x.Name, x.State)
	if x.Site != nil {
		headline += " at " + *x.Site
	}
	if x.Forecast != nil {
		headline += ", " + outlookText(x.Forecast)
	}
	if why := cmp.Or(x.Reason, x.Warning); why != nil {
		headline += "\n" + *why
	} else if what := waitsFor(x.Job); what != "" {
		headline += "\nit waits for " + what
	}
	if x.Array != nil {
		headline += "\ntasks: " + countsText(x.Job, taskStates...)
	}
	fmt.Fprintf(w, "%s\n\n", printable(headline))
	printVerdicts(w, x.Queues, x.Bids)
	printEvents(w, x.Events)
}

func printVerdicts(w io.Writer, queues []client.Verdict, bids []client.Bid) {
	t := newTable(w, "QUEUE", "DECISION", "WHY")
	for _, v := range queues {
		why := []string{orZero(v.Reason)}
		for _, b := range bids {
			if b.Site == v.Site && b.Queue == orZero(v.Queue) && v.Reason == nil {
				why = append([]string{"it fits; " + bidSummary(b)}, b.Notices...)
				if b.Forecast != nil {
					why = slices.Insert(why, 1, outlookText(b.Forecast))
				}
			}
		}
		t.row(model.Where(v.Site, orZero(v.Queue)), v.Decision, strings.Join(why, "\n"))
	}
	t.flush()
}

func printEvents(w io.Writer, events []client.Event) {
	fmt.Fprintln(w)
	t := newTable(w)
	for _, e := range events {
		t.row(clock(&e.At), e.Message)
	}
	t.flush()
}

func bidSummary(b client.Bid) string {
	summary := "its bid is " + b.State
	if b.Reason != nil {
		summary += " (" + *b.Reason + ")"
	}
	if b.Standing {
		summary += ", and as the favourite holds the standing grant"
	}
	return summary
}
