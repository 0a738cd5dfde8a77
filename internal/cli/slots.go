package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// This file shows slots.

func (a *app) completeSlots(cmd *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if c, err := a.connect(); err == nil {
		list, _ := c.Slots(cmd.Context(), client.SlotListOptions{})
		for _, slot := range list.Slots {
			if !slot.State.Final() {
				ids = append(ids, cobra.CompletionWithDesc(slot.ID, fmt.Sprintf("%s, %s", model.Count(slot.Cores, "core"), slot.State)))
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func percent(p *float64) string {
	if p == nil {
		return ""
	}
	return model.Percent(*p)
}

// atRisk marks a state while there is a warning.
func atRisk[State ~string](state State, warning *string) string {
	if warning != nil {
		return string(state) + ", at risk"
	}
	return string(state)
}

func lengthText(timeS *float64) string {
	if timeS == nil {
		return ""
	}
	return model.FormatDuration(seconds(*timeS))
}

func printSlot(w io.Writer, slot client.Slot) {
	t := newTable(w)
	t.field(map[bool]string{false: "Slot", true: "Pool"}[slot.Pool], named(slot.ID, slot.Name))
	t.field("State", string(slot.State))
	t.field("Reason", orZero(slot.Reason))
	t.field("Warning", orZero(slot.Warning))
	t.field("Cores", strconv.Itoa(slot.Cores))
	t.field("Length", lengthText(slot.TimeS))
	t.field("Site", orZero(slot.Site))
	if slot.Start == nil {
		t.field("When", windowText(slot.Window, slot.TimeS))
	}
	t.field("Start", clock(slot.Start))
	t.field("End", clock(slot.End))
	t.field("Acquired", clock(slot.AcquiredAt))
	if slot.State == client.SlotBound {
		t.field("Chance", percent(slot.Probability))
	}
	if slot.Reserved {
		t.field("Reserved", "yes")
	} else if slot.Promise != nil {
		t.field("Quoted", model.Percent(slot.Promise.Probability))
	}
	t.field("Agreement", orZero(slot.Agreement))
	if slot.Promise != nil && priced(slot.Promise.Price) {
		t.field("Price", slot.Promise.Price)
	}
	t.field("Broker needed from", clock(slot.AttendFrom))
	t.field("Series", orZero(slot.Series))
	t.field("Next", orZero(slot.Next))
	t.field("Jobs", strings.Join(slot.Jobs, " "))
	t.flush()

	if len(slot.Parts) > 1 {
		fmt.Fprintln(w)
		t = newTable(w, "PART", "NAME", "CORES", "SITE", "NODES")
		for i, p := range slot.Parts {
			t.row(strconv.Itoa(i+1), p.Name, strconv.Itoa(p.Cores), orZero(p.Site), strings.Join(p.Nodes, ","))
		}
		t.flush()
	}
	printBids(w, slot.Bids)
}

func printSlots(w io.Writer, slots []client.Slot) {
	t := newTable(w, "SLOT", "STATE", "CHANCE", "SITE", "START", "LENGTH", "CORES", "JOBS", "NAME")
	for _, s := range slots {
		var chance string
		if s.State == client.SlotBound {
			chance = percent(s.Probability)
		}
		t.row(s.ID, atRisk(s.State, s.Warning), chance, orZero(s.Site), clock(s.Start), lengthText(s.TimeS),
			strconv.Itoa(s.Cores), strconv.Itoa(len(s.Jobs)), oneLine(orZero(s.Name)))
	}
	t.flush()
}

// outcomeText says where a job or a slot stands, and why.
func outcomeText[State ~string](id string, state State, reason *string) string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", id, state, orZero(reason)), ": ")
}
