package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) bookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "book [flags] [FILE]",
		Short: "Book machines, and print the slot's id",
		Long: `Book a slot: machines that are yours from a set time, to run any jobs in with run --slot.
--cores is its width, which may span the nodes of one site. FILE is vgDL, whose slots are booked
together or not at all, or a batch script or a WS-Agreement offer, whose resources are booked.

The odds and the plan go to stderr. If the odds are short of --confidence, nothing is booked, the exit
code is 125, and it says what can be had.`,
		Example: `  slot=$(berth book --at 10:00 --cores 36 --time 1h)
  berth run --slot $slot --cores 36 -- ./forecast
  berth book --at 06:00 --every 1d --zone Europe/Oslo --cores 8 --time 30m
  berth book two-slots.vgdl`,
	}
	r := a.timedFlags(cmd)
	for _, ofJob := range []string{"env", "chdir", "in", "out", "retries", "wait-for", "slot"} {
		_ = cmd.Flags().MarkHidden(ofJob) // the broker says where they belong
	}
	cmd.Flags().Lookup("cores").Usage = "cores in all, on any nodes of one site unless --nodes or --ntasks lays them out"
	cmd.Flags().Lookup("time").Usage = "how long it lasts, such as 90m, 2d or 01:30:00"
	cmd.Flags().Lookup("name").Usage = "the slot's `NAME`"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := r.read(cmd, args)
		if err != nil {
			return err
		}
		booking, err := ask(cmd.Context(), a, (*client.Client).Book, spec)
		if err != nil {
			return a.refused(err)
		}
		return a.booked(cmd.Context(), booking)
	}
	return cmd
}

// booked tells of slots that have been booked.
func (a *app) booked(ctx context.Context, b client.Booking) error {
	a.tell(b.Notices)
	for i, slot := range b.Slots {
		if !a.json {
			fmt.Fprintln(a.stdout, slot.ID)
		}
		a.tellPromise(slot.ID, slot)
		if unattended(slot) {
			b.Slots[i] = a.awaitHandedIn(ctx, slot)
		}
	}
	return a.presentAll(nil, b.Slots)
}

func unattended(slot client.Slot) bool { return slot.Promise != nil && slot.Promise.AttendFrom == nil }

// awaitHandedIn is awaitPlaced for a slot that is to begin with no broker running.
func (a *app) awaitHandedIn(ctx context.Context, slot client.Slot) client.Slot {
	ctx, giveUp := context.WithTimeout(ctx, placePatience)
	defer giveUp()
	for now, err := range a.broker.WatchSlot(ctx, slot.ID) {
		if err != nil {
			break
		}
		if slot = now; !slot.Placing {
			break
		}
	}
	if slot.State == client.SlotBound && !slices.ContainsFunc(slot.Bids, func(b client.Bid) bool { return b.Standing }) {
		a.notef("no site holds %s yet, so it still needs the broker; berth explain %[1]s says why", slot.ID)
	}
	return slot
}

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

// warnOfStop says which slots depend on the broker that has been stopped.
func (a *app) warnOfStop(slots []client.Slot) {
	for _, slot := range slots {
		id, from := slot.ID, "now"
		if slot.Job != nil {
			id = *slot.Job
		}
		if slot.AttendFrom.After(time.Now()) {
			from = "from " + moment(slot.AttendFrom)
		}
		switch {
		case slot.Pool:
			a.notef("the pool %s runs the jobs that its pilots have, and needs the broker for any others; berth list starts it again", orZero(slot.Name))
		case slot.Job == nil && slot.Series == nil && (slot.State != client.SlotBound || unattended(slot)):
			a.notef("%s runs the jobs that it has, but to be kept while it is idle it needs the broker %s; berth list starts it again", id, from)
		default:
			a.notef("%s needs the broker %s; berth list starts it again", id, from)
		}
	}
}
