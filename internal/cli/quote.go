package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) quoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quote [flags] [FILE | -- COMMAND [ARG...]]",
		Short: "Say what the odds would be, and print an id to accept",
		Long: `Give the odds and the plan for what book would take, or with a command or a batch script, for what submit
would. Nothing is booked. The quote goes to stderr, and its id, which accept takes for ten minutes, to stdout.`,
		Example: `  berth quote --at 10:00 --cores 36 --time 1h
  berth quote --by 18:00 train.sbatch`,
	}
	r := a.timedFlags(cmd)
	_ = cmd.Flags().MarkHidden("slot")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := r.read(cmd, args)
		if err != nil {
			return err
		}
		quote, err := ask(cmd.Context(), a, (*client.Client).Quote, spec)
		if err != nil {
			return a.refused(err)
		}
		a.tell(quote.Notices)
		for _, terms := range quote.Slots {
			a.notef("%s", termsText(quote.ID, terms))
		}
		a.notef("nothing is booked; berth accept %s takes it until %s", quote.ID, moment(&quote.ExpiresAt))
		return present(a, quote, func(w io.Writer, q client.Quote) { fmt.Fprintln(w, q.ID) })
	}
	return cmd
}

func (a *app) acceptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "accept QUOTE",
		Short: "Book what was quoted",
		Long:  "Book the slots of a quote, or submit its job, if its odds still hold, and print the ids. Accepting a quote twice books it once.",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := model.ParseQuoteID(args[0]); err != nil {
				return err
			}
			b, err := ask(cmd.Context(), a, (*client.Client).Accept, args[0])
			if err != nil {
				return a.refused(err)
			}
			if b.Job == nil {
				return a.booked(cmd.Context(), b)
			}
			sub := client.Submission{ID: *b.Job, Notices: b.Notices}
			if len(b.Slots) > 0 {
				sub.Slot = &b.Slots[0]
			}
			a.tellSubmission(sub)
			return a.detach(cmd.Context(), sub, false)
		},
	}
}

// refused tells of a refusal for short odds, with what can be had. It returns any other error as it is.
func (a *app) refused(err error) error {
	problem, ok := errors.AsType[*client.Error](err)
	if !ok || problem.Type != client.ProblemOdds {
		return err
	}
	if len(problem.Offers) == 0 {
		a.notef("%s; nothing is booked", problem.Detail)
	} else {
		a.notef("%s; nothing is booked. These can be had:", problem.Detail)
	}
	printOffers(a.stderr, problem.Offers)
	a.notef("--best-effort goes ahead whatever the odds")
	return errors.Join(present(a, problem, silently), exitCode(exitNoRun))
}

func printOffers(w io.Writer, offers []client.Offer) {
	t := newTable(w)
	for _, o := range offers {
		odds := model.Percent(o.Quote.Probability)
		if slots := o.Quote.Slots; len(slots) == 1 && priced(slots[0].Price) {
			odds += ", for " + slots[0].Price
		}
		t.row("  "+o.Difference, odds, "berth accept "+o.Quote.ID)
	}
	t.flush()
}
