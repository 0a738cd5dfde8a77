package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// This file words quotes.

// moment writes a time, without its date if that is today's.
func moment(t *time.Time) string {
	return strings.TrimPrefix(clock(t), time.Now().Format(time.DateOnly+" "))
}

// windowText says when something of so many seconds may run.
func windowText(w client.Window, timeS *float64) string {
	switch earliest, latest := w.EarliestStart, w.LatestStart; {
	case latest == nil && earliest == nil:
		return "as soon as possible"
	case latest == nil:
		return "not before " + clock(earliest)
	case earliest != nil && earliest.Equal(*latest):
		return "at " + clock(earliest)
	}
	by := "to finish by " + clock(new(w.LatestStart.Add(seconds(orZero(timeS)))))
	if w.EarliestStart != nil && w.EarliestStart.After(time.Now()) {
		return "not before " + clock(w.EarliestStart) + ", " + by
	}
	return by
}

func requestText(id string, t client.Terms) string {
	text := named(id, t.Name) + ": " + model.Count(t.Cores, "core")
	if t.TimeS != nil {
		text += " for " + model.FormatDuration(seconds(*t.TimeS))
	}
	return text + " " + windowText(t.Window, t.TimeS)
}

func named(id string, name *string) string {
	if name == nil {
		return id
	}
	return fmt.Sprintf("%s (%s)", id, oneLine(*name))
}

// termsText gives the odds, the plan, the cost and the user's part. The bids are those that have been made.
func termsText(id string, t client.Terms, bids ...client.Bid) string {
	if t.LatestStart == nil {
		return requestText(id, t) + priceText(t) + "\n  it has no time to miss; berth forecast tells how long it would wait"
	}
	odds := "chance of starting in time: " + model.Percent(t.Probability)
	if t.LittleHistory {
		odds += " (" + littleHistory + ")"
	}
	lines := []string{requestText(id, t), odds}
	if t.MayReserve {
		lines = append(lines, "booking asks for a reservation, which would make it certain")
	}
	for _, b := range t.Plan {
		line := fmt.Sprintf("plan: ask %s at %s (%s)", model.Where(b.Site, b.Queue), moment(&b.At), model.Percent(b.Probability))
		if b.Cores > 0 {
			verb := b.Site + " would sign"
			if slices.ContainsFunc(bids, func(made client.Bid) bool { return made.Site == b.Site && made.SignedCores > 0 }) {
				verb = "signed with " + b.Site
			}
			line = fmt.Sprintf("plan: %s for %s, free from %s (%s)", verb, model.Count(b.Cores, "core"), moment(&b.At), model.Percent(b.Probability))
		}
		if t.Plan[len(t.Plan)-1].Part > 1 {
			line += fmt.Sprintf(" for part %d", b.Part)
		}
		lines = append(lines, line)
	}
	lines = append(lines, fmt.Sprintf("expected idle time: %s (%.2f core-hours)", model.FormatDuration(seconds(t.IdleS)), t.IdleCoreHours)+priceText(t))
	return strings.Join(append(lines, attendanceText(t)), "\n  ")
}

// priced reports whether an amount is more than nothing.
func priced(amount string) bool { return strings.Trim(amount, "0.") != "" }

// priceText is a line to add, or nothing.
func priceText(t client.Terms) string {
	if !priced(t.Price) {
		return ""
	}
	return "\n  price: " + t.Price
}

func attendanceText(t client.Terms) string {
	if t.AttendFrom == nil {
		return "it starts with no broker running"
	}
	from := "now on"
	if t.AttendFrom.After(time.Now()) {
		from = moment(t.AttendFrom)
	}
	text := "the broker must be running and logged in from " + from
	if t.MayGoUnattended {
		text += "; --unattended does without it"
	}
	return text
}

// tellPromise tells what has been promised to a slot, or to the job that it is for.
func (a *app) tellPromise(id string, slot client.Slot) {
	if slot.Promise == nil {
		return
	}
	terms := *slot.Promise
	if !slot.Reserved {
		terms.MayReserve = terms.MayReserve && slot.Placing // otherwise it has been asked for in vain, or is not needed
		a.notef("%s", termsText(id, terms, slot.Bids...))
		return
	}
	var reserved, signed []string
	for _, b := range slot.Bids {
		switch state := model.BidState(b.State); {
		case b.NativeID == nil, state == model.BidClosing, state.Final() && state != model.BidFinished:
		case b.SignedCores > 0 && b.SignedCores < terms.Cores:
			signed = append(signed, fmt.Sprintf("%s (%s)", b.Site, model.Count(b.SignedCores, "core")))
		case b.SignedCores > 0:
			signed = append(signed, b.Site)
		default:
			reserved = append(reserved, model.Where(b.Site, b.Queue))
		}
	}
	text := requestText(id, terms)
	if len(signed) > 0 {
		text += fmt.Sprintf("\n  %s is signed with %s; chance of starting in time: %s", orZero(slot.Agreement), strings.Join(signed, ", "), percent(slot.Probability))
	}
	if len(reserved) > 0 {
		text += "\n  it is reserved at " + strings.Join(reserved, ", ")
	}
	a.notef("%s%s\n  %s", text, priceText(terms), attendanceText(terms))
}
