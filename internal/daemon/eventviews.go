package daemon

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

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

// holderMessages replaces those of messages that would speak of a holder as a job.
var holderMessages = map[model.EventKind]string{
	model.EventSubmitted: "booked",
	model.EventGranted:   "keeping {bid}",
	model.EventWithdrawn: "no longer keeping {bid}",
	model.EventStarted:   "began at {bid}",
	model.EventCancel:    "asked to be released",
	model.EventEnded:     "ended",
}

// guestMessages holds the words for those of its guests' events that a slot's history tells.
var guestMessages = map[model.EventKind]string{
	model.EventStarted:  "{job} started",
	model.EventEnded:    "{job} {detail}",
	model.EventInput:    messages[model.EventInput],
	model.EventAtRisk:   messages[model.EventAtRisk],
	model.EventRepeated: messages[model.EventRepeated],

	model.EventSigned:    messages[model.EventSigned],
	model.EventViolation: messages[model.EventViolation],
	model.EventAction:    messages[model.EventAction],
}

func slotExplanation(slot client.Slot, events []*model.Event) client.SlotExplanation {
	x := client.SlotExplanation{Slot: slot, Events: []client.Event{}}
	for _, e := range events {
		words := messages[e.Kind]
		if e.Holds != 0 {
			words = cmp.Or(holderMessages[e.Kind], words)
			if slot.Pool && e.Bid == 0 { // that is about one holder, and not the pool
				continue
			}
		} else if slot.Booked {
			words = guestMessages[e.Kind]
		}
		if words == "" {
			continue
		}
		// What befalls every part at once is told once.
		view := eventView(e, words, slot.Bids)
		if e.Bid != 0 || !slices.ContainsFunc(x.Events, func(o client.Event) bool { return o.At.Equal(view.At) && o.Message == view.Message }) {
			x.Events = append(x.Events, view)
		}
	}
	return x
}
