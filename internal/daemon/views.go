package daemon

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

// This file turns records into the API's types.

// stated returns nil for a zero value, which the API shows as null.
func stated[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func instant(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.Truncate(time.Millisecond).Local())
}

// list returns a slice that the API shows as [] when it is empty.
func list[T any](items []T) []T { return append([]T{}, items...) }

// jobView shows one of the jobs in records.
func (d *Daemon) jobView(records model.Records, j *model.Job, s status) client.Job {
	if j.State.Final() {
		s = status{}
	}
	view := client.Job{
		ID: j.ID.String(), GlobalID: j.Spec.GlobalID(d.name, j.ID), User: j.Owner, Project: stated(j.Spec.Project), Name: j.Spec.Name, Command: j.Spec.Command,
		State: client.JobState(j.State), ExitCode: exitCode(j), Reason: stated(cmp.Or(j.Reason, s.holdup)),
		Site: stated(j.Site), Slot: j.Slot.String(), Dir: stated(j.Dir), Attempts: j.Attempts,
		SubmittedAt: *instant(j.SubmittedAt), StartedAt: instant(j.StartedAt),
		Tasks: map[client.JobState]int{client.JobState(j.State): 1},
		Bids:  []client.Bid{}, Placing: s.placing,
		Notices: list(j.Delivery.Notices), ResultsHeld: j.Spec.ResultDir != "", ResultsIncomplete: j.Delivery.Incomplete,
	}
	if j.State.Final() {
		view.EndedAt = instant(j.EndedAt)
	}
	if j.Tally != nil {
		arrayView(&view, j)
	}
	view.Queues, view.Pool, view.Awaits = verdictViews(j.Part.Verdicts), stated(j.Spec.Pool), []string{}
	for i := 0; i < len(j.Awaits) && !j.State.Final(); i++ {
		view.Awaits = append(view.Awaits, j.Awaits[i].String())
	}
	slot := slotOf(records, j)
	if view.SlotState, view.Window = client.SlotState(slot.State), windowView(j.Spec.Window); j.Spec.Slot != 0 {
		view.EarliestStart = instant(slot.Start)
	}
	if view.Probability, view.Warning = oddsView(slot); j.State != model.JobPending {
		view.Warning = nil
	} else if j.InputAt.IsZero() {
		view.WaitsFor = stated(j.Spec.WaitFor)
	}
	if view.Agreement = agreementOf(slot); madeFor(slot) == j.ID {
		view.Series = idView(slot.Series)
	}
	for _, b := range records.Bids {
		if b.Job == j.ID {
			bid := bidView(b)
			bid.Copy = d.watchers.copy(b.ID)
			bid.Standing = standing(b, records.Grants)
			if i := slices.IndexFunc(s.outlooks, func(o broker.Outlook) bool { return o.Bid == b.ID }); i >= 0 && j.State == model.JobPending {
				bid.Forecast = outlookView(s.outlooks[i], wallTime(), j.Spec.Window.Earliest)
			} else if signed(b) && b.State == model.BidQueued && j.State == model.JobPending { // its site may move it within its window
				bid.Forecast = &client.Outlook{ExpectedStart: *instant(b.Begin), StartBound: *instant(b.Terms.Window.Latest)}
			}
			view.Forecast = soonest(view.Forecast, bid.Forecast)
			view.Bids = append(view.Bids, bid)
		}
	}
	return view
}

// standing reports whether a bid will run its job with no broker present.
func standing(b *model.Bid, grants []*model.Grant) bool {
	return (b.Handle.ID != "" || b.Hosted() && b.State == model.BidQueued) &&
		slices.ContainsFunc(grants, func(g *model.Grant) bool { return g.Bid == b.ID && g.State == model.GrantWritten })
}

// exitTerminated is the exit code of a process that SIGTERM ended.
const exitTerminated = 128 + 15

func exitCode(j *model.Job) *int {
	if j.Result == nil || j.State != model.JobSucceeded && j.State != model.JobFailed {
		return nil
	}
	return new(causedExit(j.Result.Cause, j.Result.ExitCode))
}

func causedExit(cause model.Cause, code int) int {
	switch {
	case cause == model.CauseTimeLimit:
		return client.ExitTimeLimit
	case cause != model.CauseExit && code == 0: // it stopped politely, but had not finished
		return exitTerminated
	}
	return code
}

// signed reports whether a site has committed itself to a bid.
func signed(b *model.Bid) bool { return b.Terms != nil && b.Hold == 0 && b.Handle.ID != "" }

func bidView(b *model.Bid) client.Bid {
	view := client.Bid{
		ID: b.ID.String(), Site: b.Site, Queue: b.Target.Queue.String(), NativeID: stated(b.Handle.ID),
		State: string(b.State), NativeState: stated(b.NativeState), Reason: stated(b.Reason),
		IdleS: b.Idle(cmp.Or(b.EndedAt, time.Now())).Round(time.Millisecond).Seconds(),
		Nodes: list(b.Nodes), Folder: stated(b.Place.Folder), Notices: list(b.Notices),
	}
	view.CreatedAt, view.EndedAt = b.CreatedAt.Truncate(time.Millisecond).Local(), instant(b.EndedAt)
	if n := len(b.Lives); n > 0 {
		if view.UpAt = instant(b.Lives[0].UpAt); b.Won {
			view.StartedAt = instant(b.Lives[n-1].IdleUntil)
		}
	}
	if signed(b) {
		view.SignedCores = b.Terms.Cores
	}
	return view
}

func verdictViews(verdicts []model.Verdict) []client.Verdict {
	views := make([]client.Verdict, len(verdicts))
	for i, v := range verdicts {
		views[i] = client.Verdict{Site: v.Site, Queue: stated(v.Queue), Decision: string(v.Decision), Reason: stated(v.Detail)}
	}
	return views
}
