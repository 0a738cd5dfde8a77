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
)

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

func printSlotExplanation(w io.Writer, x client.SlotExplanation) {
	headline := named(x.ID, x.Name) + ": " + string(x.State)
	if x.Site != nil {
		headline += " at " + *x.Site
	}
	if x.State == client.SlotBound && x.Probability != nil {
		headline += ", with a chance of " + percent(x.Probability)
	}
	fmt.Fprintln(w, printable(strings.TrimSpace(headline+"\n"+orZero(cmp.Or(x.Reason, x.Warning)))))
	for i, part := range x.Parts {
		var bids []client.Bid
		for _, b := range x.Bids {
			if b.Part == i+1 {
				bids = append(bids, b)
			}
		}
		if fmt.Fprintln(w); len(x.Parts) > 1 {
			fmt.Fprintf(w, "Part %s\n", named(strconv.Itoa(i+1), &part.Name))
		}
		printVerdicts(w, part.Queues, bids)
	}
	printEvents(w, x.Events)
}
