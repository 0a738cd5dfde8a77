package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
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
