package daemon

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/match"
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

// messages holds the words for each kind of event. {bid} is the bid's queue.
var messages = map[model.EventKind]string{
	model.EventSubmitted: "submitted",
	model.EventBid:       "bidding at {bid}",
	model.EventQueued:    "queued at {bid} as {detail}",
	model.EventReady:     "the pilot at {bid} is ready",
	model.EventGranted:   "granted to {bid} {detail}",
	model.EventWithdrawn: "grant withdrawn from {bid}",
	model.EventStarted:   "started at {bid}",
	model.EventRequeued:  "requeued at {bid}, to carry on there",
	model.EventBidEnded:  "the bid at {bid} ended: {detail}",
	model.EventRetrying:  "trying again, {detail}",
	model.EventCancel:    "asked to be cancelled",
	model.EventAcquired:  "acquired",
	model.EventAtRisk:    "at risk: {detail}",
	model.EventSigned:    "{detail}",
	model.EventSplit:     "{detail}",
	model.EventViolation: "violation: {detail}",
	model.EventAction:    "action: {detail}",
	model.EventInput:     "{detail} has appeared",
	model.EventRepeated:  "the next occurrence: {detail}",
	model.EventExpiring:  "{detail}",
	model.EventEnded:     "{detail}",
}

func explanation(job client.Job, events []*model.Event) client.Explanation {
	x := client.Explanation{Job: job, Events: make([]client.Event, len(events))}
	for i, e := range events {
		words := messages[e.Kind]
		if job.Array != nil && e.Kind == model.EventStarted {
			words = "its first task started"
		}
		x.Events[i] = eventView(e, words, job.Bids)
	}
	return x
}

func eventView(e *model.Event, words string, bids []client.Bid) client.Event {
	queue := e.Site
	if i := slices.IndexFunc(bids, func(b client.Bid) bool { return b.ID == e.Bid.String() }); i >= 0 {
		queue = model.Where(bids[i].Site, bids[i].Queue)
	}
	message := strings.NewReplacer("{job}", e.Job.String(), "{bid}", queue, "{detail}", e.Detail).Replace(words)
	return client.Event{At: *instant(e.At), Kind: string(e.Kind), Bid: idView(e.Bid), Message: strings.TrimRight(message, ": "), Breach: string(e.Breach)}
}

func priceView(p model.Price) client.Price {
	return client.Price{CoreHour: p.CoreHour.String(), GPUHour: p.GPUHour.String()}
}

// capacityView shows a capacity from now on.
func capacityView(c *model.Capacity, now time.Time) *client.Capacity {
	if c == nil {
		return nil
	}
	view := &client.Capacity{Cores: c.Cores, Free: []client.Free{{From: *instant(now), Cores: c.Least(now, 0)}}}
	for _, step := range c.Steps {
		if step.From.After(now) && step.Free != view.Free[len(view.Free)-1].Cores {
			view.Free = append(view.Free, client.Free{From: *instant(step.From), Cores: step.Free})
		}
	}
	return view
}

func siteView(s broker.SiteStatus, settings config.Site) client.Site {
	view := client.Site{
		Name: s.Name, Kind: s.Kind, SSH: stated(settings.SSH), URL: stated(settings.URL), PollS: s.Poll.Seconds(), State: string(s.State), Reason: stated(s.Detail),
		Denied: stated(s.Denied), Retired: s.Retired, Queues: []string{}, Partitions: []client.Partition{}, LiveBids: s.LiveBids, Cooling: verdictViews(s.Cooling),
		Pool: stated(s.Group), Security: s.Security, OS: stated(s.OS), Speed: cmp.Or(s.Speed, 1), Price: priceView(s.Price), QueuePrices: map[string]client.Price{},
		ContractsKept: s.Kept, ContractsBroken: s.Broken, Capacity: capacityView(s.Free, wallTime()),
	}
	view.Capabilities, view.Slowdown, view.Reliability = match.Capabilities(&s.Site, s.Description), share(s.Slowdown), []client.Reliability{}
	for _, t := range s.Reliability {
		view.Reliability = append(view.Reliability, client.Reliability{Property: stated(t.Property), Succeeded: share(t.Good), Failed: share(t.Bad), Chance: share(match.Chance(t))})
	}
	for queue, price := range s.Prices {
		view.QueuePrices[queue] = priceView(price)
	}
	for _, q := range s.Queues {
		view.Queues = append(view.Queues, q.String())
	}
	if s.Description == nil {
		return view
	}
	view.Scheduler, view.OS = stated(s.Description.Scheduler), stated(match.ClassOf(&s.Site, s.Description).OS)
	for _, p := range s.Description.Partitions {
		partition := client.Partition{
			Name: p.Name, Default: p.Default, MaxTimeS: stated(p.MaxTime.Seconds()),
			Cores: s.Load[p.Name].Cores, FreeCores: s.Load[p.Name].FreeCores, Shapes: []client.Shape{},
		}
		for _, shape := range p.Shapes {
			gpus := map[string]int{}
			maps.Copy(gpus, shape.GPUs)
			partition.Shapes = append(partition.Shapes, client.Shape{
				Nodes: shape.Count, Cores: shape.Cores, MemoryBytes: stated(shape.Memory), GPUs: gpus, Features: list(shape.Features),
			})
		}
		view.Partitions = append(view.Partitions, partition)
	}
	return view
}
