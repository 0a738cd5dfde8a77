package daemon

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// This file turns the records of slots into the API's types.

func partsOf(records model.Records, s *model.Slot) []*model.Job {
	parts := make([]*model.Job, len(s.Jobs))
	for i, id := range s.Jobs {
		at, _ := slices.BinarySearchFunc(records.Jobs, id, func(j *model.Job, id model.JobID) int { return cmp.Compare(j.ID, id) })
		parts[i] = records.Jobs[at]
	}
	return parts
}

func slotOf(records model.Records, j *model.Job) *model.Slot {
	return records.Slots[slices.IndexFunc(records.Slots, func(s *model.Slot) bool { return s.ID == j.Slot })]
}

// madeFor returns the user's job that a slot was made for, or 0.
func madeFor(s *model.Slot) model.JobID {
	if s.Booked {
		return s.Tenant
	}
	return s.Jobs[0]
}

func idView[ID interface {
	~int64
	String() string
}](id ID) *string {
	if id == 0 {
		return nil
	}
	return new(id.String())
}

func windowView(w model.Window) client.Window {
	return client.Window{EarliestStart: instant(w.Earliest), LatestStart: instant(w.Latest)}
}

// oddsView returns a slot's chance of starting in time as it is now, and any warning about it.
func oddsView(s *model.Slot) (probability *float64, warning *string) {
	switch p := s.Promise; {
	case p == nil:
		return nil, nil
	case cmp.Or(s.Fate, s.State) == model.SlotMissed:
		return new(0.0), nil
	case !s.AcquiredAt.IsZero():
		return new(1.0), nil
	case s.State != model.SlotBound || s.Fate != "":
		return new(chance(p.Probability)), nil
	default:
		return new(chance(p.Probability)), stated(p.Warning)
	}
}

// chance drops the digits of a promise that mean nothing, and never rounds it up.
func chance(p float64) float64 { return math.Floor(p*1e4+1e-6) / 1e4 }

// attendFrom returns from when a slot needs the broker, or zero if it does not.
func attendFrom(s *model.Slot, parts []*model.Job) time.Time {
	if s.Fate != "" || s.State.Final() || len(parts) == 0 {
		return time.Time{}
	}
	part, spec := parts[0], parts[0].Spec
	switch {
	case s.State == model.SlotBound && s.Promise != nil && !spec.Unattended && spec.WaitFor == "":
		return s.Promise.Quote.AttendFrom
	case spec.WaitFor != "" && part.InputAt.IsZero():
		return part.SubmittedAt
	case s.Booked: // its machines are given back once they have been idle for a while
		return cmp.Or(s.Start, spec.Window.Earliest, part.SubmittedAt)
	case s.Series != 0 && s.Next == 0 && !s.Last: // to book the next
		return spec.Window.Latest
	}
	return time.Time{}
}

// slotView shows one of the slots in records, all but its jobs. statuses are those of its parts, or nil.
func (d *Daemon) slotView(records model.Records, s *model.Slot, statuses map[model.JobID]status) client.Slot {
	parts := partsOf(records, s)
	view := client.Slot{
		ID: s.ID.String(), User: s.Owner, Name: stated(s.Name), State: client.SlotState(s.State), Reason: stated(s.Reason),
		Booked: s.Booked, Job: idView(madeFor(s)), Pool: s.Elastic, Jobs: []string{}, Parts: []client.Part{},
		Start: instant(s.Start), End: instant(s.End), AcquiredAt: instant(s.AcquiredAt), AttendFrom: instant(attendFrom(s, parts)),
		Series: idView(s.Series), Next: idView(s.Next), Agreement: agreementOf(s), Reserved: !s.Elastic, Bids: []client.Bid{},
	}
	view.Probability, view.Warning = oddsView(s)
	for i, j := range parts {
		job := d.jobView(records, j, statuses[j.ID])
		part := client.Part{Name: j.Spec.Name, Cores: j.Spec.Request.TotalCores(), Nodes: []string{}, Queues: job.Queues}
		for k := range job.Bids {
			job.Bids[k].Part = i + 1
		}
		reserved := false
		for _, b := range records.Bids {
			if b.Job != j.ID {
				continue
			}
			if b.ID == j.Part.Winner || b.State == model.BidReady && s.State == model.SlotAcquired {
				part.Site, part.Nodes = &b.Site, list(b.Nodes)
			}
			standing := b.Won || !b.State.Final() && b.State != model.BidClosing
			reserved = reserved || standing && b.Handle.ID != "" && (b.Reserve || b.Target.Reservation != "" || signed(b))
		}
		view.Cores, view.Reserved, view.Placing = view.Cores+part.Cores, view.Reserved && reserved, view.Placing || job.Placing
		view.Parts, view.Bids = append(view.Parts, part), append(view.Bids, job.Bids...)
	}
	for _, b := range records.Bids { // a pool's past pilots, and a holder that was split, are no parts any more
		if b.Slot == s.ID && !slices.Contains(s.Jobs, b.Job) {
			view.Bids = append(view.Bids, bidView(b))
		}
	}
	if s.Elastic {
		return view
	}
	view.TimeS, view.Window = limitView(parts[0].Spec.Request.Time), windowView(parts[0].Spec.Window)
	if view.Site = view.Parts[0].Site; s.Promise != nil {
		view.Promise = new(termsView(model.SlotOrder{Name: s.Name, Parts: asked(records, s)}, s.Promise.Quote))
		view.Promise.MayGoUnattended = view.Promise.MayGoUnattended && s.Tenant == 0 && len(parts) == 1
	}
	return view
}

func termsView(slot model.SlotOrder, q model.Quote) client.Terms {
	spec := slot.Parts[0]
	view := client.Terms{
		Name: stated(slot.Name), TimeS: limitView(spec.Request.Time), Window: windowView(spec.Window),
		Probability: chance(q.Probability), Confidence: stated(spec.Confidence), LittleHistory: q.Thin, MayReserve: q.MayReserve,
		Plan: []client.PlannedBid{}, IdleS: q.Idle.Round(time.Second).Seconds(), IdleCoreHours: share(q.IdleCoreHours), AttendFrom: instant(q.AttendFrom),
		MayGoUnattended: !q.AttendFrom.IsZero() && len(slot.Parts) == 1 && spec.WaitFor == "" && spec.Split != model.SplitAnywhere, Price: q.Price.String(),
	}
	for _, part := range slot.Parts {
		view.Cores += part.Request.TotalCores()
	}
	for _, b := range q.Plan {
		view.Plan = append(view.Plan, client.PlannedBid{Part: b.Part + 1, Site: b.Site, Queue: b.Queue, At: *instant(b.At), Probability: chance(b.Chance), Cores: b.Cores})
	}
	return view
}
