package cli

import (
	"fmt"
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

// termsText gives the odds, the plan, the cost and the user's part.
func termsText(id string, t client.Terms) string {
	if t.LatestStart == nil {
		return requestText(id, t) + "\n  it has no time to miss; berth forecast tells how long it would wait"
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
		if t.Plan[len(t.Plan)-1].Part > 1 {
			line += fmt.Sprintf(" for part %d", b.Part)
		}
		lines = append(lines, line)
	}
	lines = append(lines, fmt.Sprintf("expected idle time: %s (%.2f core-hours)", model.FormatDuration(seconds(t.IdleS)), t.IdleCoreHours))
	return strings.Join(append(lines, attendanceText(t)), "\n  ")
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
		a.notef("%s", termsText(id, terms))
		return
	}
	var sites []string
	for _, b := range slot.Bids {
		if !model.BidState(b.State).Final() && b.NativeID != nil {
			sites = append(sites, model.Where(b.Site, b.Queue))
		}
	}
	a.notef("%s\n  it is reserved at %s\n  %s", requestText(id, terms), strings.Join(sites, ", "), attendanceText(terms))
}
