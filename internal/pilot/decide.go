package pilot

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// The pilot's decisions, as pure functions of what it has seen.

// View is what a pilot that has no job sees.
type View struct {
	Bid     wire.Bid
	Closed  bool
	Offers  []mailbox.Offer
	Records []model.Record // of all lives

	Limit time.Duration // the length of the allocation; 0 when it has no set end
	Idle  time.Duration // since the pilot became ready
	Now   time.Time     // by the broker's clock; it matters only for a bid with a window
}

// early returns how long it is until the window opens, or 0 once it has.
func (v *View) early() time.Duration {
	if v.Bid.Window.Earliest.IsZero() {
		return 0
	}
	return max(v.Bid.Window.Earliest.Sub(v.Now), 0)
}

// waited returns for how long the pilot could have been working.
func (v *View) waited() time.Duration {
	if v.Bid.Window.Earliest.IsZero() {
		return v.Idle
	}
	return min(v.Idle, v.Now.Sub(v.Bid.Window.Earliest))
}

// missed reports whether it is too late for a first run. One that follows a requeue may come at any time.
func (v *View) missed() bool {
	begun := slices.ContainsFunc(v.Offers, func(o mailbox.Offer) bool { return o.Claims > 0 })
	return v.Bid.Window.Timed() && v.Now.After(v.Bid.Window.Latest.Add(model.Lateness)) && !begun
}

// Move is what such a pilot does next: claim, leave, or with neither, wait.
type Move struct {
	Claim  *mailbox.Offer
	Leave  model.Cause
	Detail string
	// Early is how long it must wait before it may claim anything.
	Early time.Duration
}

// Next decides a pilot's next move.
func Next(v View) Move {
	if v.Closed {
		return Move{Leave: model.CauseDismissed}
	}
	if v.missed() {
		return Move{Leave: model.CauseIdle, Detail: "the job's latest start has passed"}
	}
	early := v.early()
	if v.Limit > 0 && v.Idle+early > v.Limit-v.Bid.Time+lateness(v.Bid.Time) {
		return Move{Leave: model.CauseIdle, Detail: "its pilot has too little time left for the job"}
	}
	if early > 0 {
		return Move{Early: early}
	}
	for i := range v.Offers {
		offer := &v.Offers[i]
		switch claimable(offer, v.Records) {
		case yes:
			return Move{Claim: offer}
		case never:
			return Move{Leave: model.CauseExit, Detail: "an earlier start of the pilot had the job"}
		case notYet:
		}
	}
	if v.waited() >= v.Bid.MaxIdle {
		return Move{Leave: model.CauseIdle, Detail: fmt.Sprintf("its pilot got no work in %s", model.FormatDuration(v.Bid.MaxIdle))}
	}
	return Move{}
}

// lateness returns how much of a job's time may have gone before it starts. The allocation is no
// longer than the job asked for, because a minute more could break a limit or move its signals. Slurm
// itself checks time limits only every 30 seconds.
func lateness(job time.Duration) time.Duration { return max(30*time.Second, job/100) }

// SlotEnd returns when a holder that claimed its grant at some time gives its machines back, or zero
// if it has no set length.
func SlotEnd(w model.Window, length time.Duration, claimed time.Time) time.Time {
	switch {
	case length == 0:
		return time.Time{}
	case w.Fixed():
		return w.Latest.Add(length)
	}
	return claimed.Add(length)
}

// Overstays says why a guest with a time limit can't start in what is left of a slot, or returns "".
func Overstays(limit, left time.Duration) string {
	if limit-lateness(limit) <= left {
		return ""
	}
	return fmt.Sprintf("it asks for %s, and the slot has %s left; ask for less, or leave --time out to run until the slot ends",
		model.FormatDuration(limit), model.FormatDuration(left.Truncate(time.Second)))
}

// TaskOverstays says why no task may start in what is left of a slot, or returns "". One that has no
// time limit is taken to need twice as long as the longest so far.
func TaskOverstays(limit, longest, left time.Duration) string {
	has := func() string { return model.FormatDuration(max(left, 0).Truncate(time.Second)) }
	switch {
	case limit > left:
		return fmt.Sprintf("a task asks for %s, and the slot has %s left", model.FormatDuration(limit), has())
	case limit == 0 && 2*longest > left:
		return fmt.Sprintf("a task has taken %s, and the slot has %s left", model.FormatDuration(longest.Round(time.Second)), has())
	}
	return ""
}

type answer int

const (
	yes answer = iota
	notYet
	never
)

// claimable says whether the next run of a grant may be claimed.
func claimable(offer *mailbox.Offer, records []model.Record) answer {
	var result *model.Result
	for _, r := range records {
		if r.Grant != offer.ID {
			continue
		}
		if r.Run >= offer.Claims { // its claim is not in sight yet, or was purged
			return notYet
		}
		if r.Kind == model.RecordEnded && r.Run == offer.Claims-1 {
			result = r.Result
		}
	}
	switch {
	case offer.Claims == 0:
		return yes
	case result != nil && result.Continues, result == nil && offer.Restartable:
		return yes
	}
	return never
}

// Ending is how a job's process ended, and what else the pilot had seen by then.
type Ending struct {
	ExitCode int
	Detail   string
	Elapsed  time.Duration

	Stopped    model.Cause // why the pilot itself stopped the job, if it did
	Terminated bool        // the pilot got SIGTERM
	Warned     bool        // the pilot passed on a signal
	Fate       model.Cause // what the scheduler says is happening to the allocation, if anything
	FateKnown  bool
}

// warningSlack is how much earlier than asked Slurm may send a warning signal.
const warningSlack = time.Minute

// Judge decides what an ending means. Exit code 0 is no success when the job was only stopping as it
// had been told to, or had requeued itself.
func Judge(g *wire.Grant, e Ending) model.Result {
	r := model.Result{Cause: model.CauseExit, ExitCode: e.ExitCode, Detail: e.Detail}
	switch {
	case e.Stopped != "":
		r.Cause = e.Stopped
	case e.Fate == model.CauseRequeued, e.Fate != "" && (e.Terminated || e.ExitCode != 0):
		r.Cause = e.Fate
	case e.FateKnown || !e.Terminated:
	case g.Time > 0 && e.Elapsed >= g.Time-lateness(g.Time):
		r.Cause = model.CauseTimeLimit
	case g.Restartable:
		r.Cause = model.CauseRequeued // if it was not, the broker finds the job lost
	default:
		r.Cause = model.CauseRevoked
	}

	// A job that is requeued after its warning signal has requeued itself after a checkpoint, even if
	// the call is in a program and not in the script.
	warned := g.Warning != nil && (e.Warned || g.Time > 0 && e.Elapsed >= g.Time-*g.Warning-warningSlack)
	r.Continues = r.Cause == model.CauseRequeued && (g.Restartable || warned)
	return r
}
