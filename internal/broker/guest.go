package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A guest is a job in a booked slot. Its queues are the slot's parts, and their pilots its schedulers. In
// all else it is a job like any other, with a pilot and a grant of its own.

func (j *job) isGuest() bool { return j.Spec.Slot != 0 }

// submitGuest takes a guest in, unless no part of its slot can ever run it.
func (b *Broker) submitGuest(sub Submission) (model.JobID, error) {
	spec := sub.Spec
	s := b.slots[spec.Slot]
	switch {
	case s == nil || s.Owner != sub.Owner || s.over():
		return 0, &model.NoQueueError{Verdicts: []model.Verdict{{Site: spec.Slot.String(), Decision: model.Rejected, Detail: "the slot is over"}}}
	case !s.Booked:
		return 0, model.Invalidf("--slot %s: that slot is %s's own; want one that berth book has made", s.ID, s.Jobs[0])
	case spec.Part < 0 || spec.Part > len(s.parts):
		return 0, model.Invalidf("--slot %s/%d: the slot has %s", s.ID, spec.Part, model.Count(len(s.parts), "part"))
	}
	if err := b.checkSites(spec); err != nil {
		return 0, err
	}
	b.surveyParts(&job{Job: model.Job{Spec: spec}, slot: s})
	if !hopeful(b.verdicts) {
		return 0, &model.NoQueueError{Verdicts: slices.Clone(b.verdicts)}
	}
	j := b.newJob(s, sub.Owner, spec)
	j.Key = sub.Key
	return j.ID, nil
}

// host returns the bid whose pilot is to run a part's guests, if that is known yet. A slot takes guests
// once it is acquired as a whole, or if its one part may begin with no broker present.
func (j *job) host() *bid {
	g, s := j.grant, j.slot
	if g == nil || s.over() || !g.holder.live() || g.State != model.GrantWritten && g.State != model.GrantClaimed ||
		s.State == model.SlotBound && (!g.Standing || len(s.parts) > 1) {
		return nil
	}
	return g.holder
}

// rehouse has a slot's guests think again when its hosts have changed.
func (b *Broker) rehouse(s *slot) {
	changed := s.over()
	for _, part := range s.parts {
		changed, part.hosting = changed || part.hosting != part.host(), part.host()
	}
	if s.guests = slices.DeleteFunc(s.guests, func(j *job) bool { return j.State.Final() }); changed {
		for _, j := range s.guests {
			j.replan = true
			b.agenda.touch(j)
		}
	}
}

// surveyParts gives a verdict on each part of a guest's slot, and returns the hosts that could be asked now.
func (b *Broker) surveyParts(j *job) (hosts []*bid) {
	b.verdicts = b.verdicts[:0]
	s := j.slot
	for i, part := range s.parts {
		v := model.Verdict{Site: s.ID.String(), Decision: model.Rejected}
		if len(s.Jobs) > 1 {
			v.Queue = fmt.Sprint(i + 1)
		}
		host := part.host()
		switch v.Detail = b.guestMisfit(j, i, host); {
		case v.Detail != "":
		case host == nil:
			v.Decision, v.Detail = model.Deferred, "is not acquired yet"
		case j.awaitsInput():
			v.Decision, v.Detail = model.Deferred, "waiting for "+j.Spec.WaitFor
		default:
			v.Decision = model.Chosen
			if !slices.ContainsFunc(j.bids, func(d *bid) bool { return d.Host.Bid == host.ID && !d.State.Final() }) {
				hosts = append(hosts, host)
			}
		}
		b.verdicts = append(b.verdicts, v)
	}
	return hosts
}

// guestMisfit returns why a part can never run a guest, or "". Its pilot judges the single nodes.
func (b *Broker) guestMisfit(j *job, index int, host *bid) string {
	s, need := j.slot, &j.Spec.Request
	has := &s.parts[index].Spec.Request
	left := has.Time
	if !s.End.IsZero() {
		left = s.End.Sub(later(s.Start, b.now))
	}
	switch {
	case j.Spec.Part != 0 && j.Spec.Part != index+1:
		return "was not named by --slot"
	case need.TotalCores() > has.TotalCores() && !has.Exclusive:
		return fmt.Sprintf("needs %d cores, has %d", need.TotalCores(), has.TotalCores())
	case need.TotalGPUs() > has.TotalGPUs():
		return fmt.Sprintf("needs %s, has %d", model.Count(need.TotalGPUs(), "GPU"), has.TotalGPUs())
	case j.Spec.Limit() >= left+model.Lateness:
		return fmt.Sprintf("needs %s, has %s left", model.FormatDuration(j.Spec.Limit()), model.FormatDuration(max(left, 0).Truncate(time.Second)))
	case host == nil:
		return ""
	}
	if strike := j.strike(host.Site, host.Target.Queue, host.ID); strike != nil && strike.Barred {
		return strike.Detail
	}
	if why := match.Settings(j.Spec, &host.site.Site); why != "" {
		return fmt.Sprintf("is at %s, which %s", host.Site, why)
	}
	return ""
}

// placeGuest bids at the part with the most cores to spare if that has enough, and otherwise at every part.
func (b *Broker) placeGuest(j *job) {
	s := j.slot
	if s.over() {
		why := "the slot ended before the job could start"
		if cmp.Or(s.Fate, s.State) == model.SlotMissed {
			why = s.Reason
		} else if j.awaitsInput() {
			why = "the slot ended before " + j.Spec.WaitFor + " appeared"
		}
		b.abandon(j, why)
		return
	}
	for _, d := range j.bids {
		if host := b.bids[d.Host.Bid]; host == nil || host.job.host() != host {
			b.closeBid(d, model.BidCancelled, "the slot has lost those machines")
		}
	}
	hosts := b.surveyParts(j)
	b.keepVerdicts(j)
	if !hopeful(b.verdicts) {
		b.abandon(j, (&model.NoQueueError{Verdicts: b.verdicts}).Error())
		return
	}
	if limit := j.Spec.Limit(); limit > 0 && !s.End.IsZero() {
		j.replanAt = s.End.Add(model.Lateness - limit)
		b.agenda.alarm(j, j.replanAt)
	}
	if len(hosts) == 0 || slices.ContainsFunc(j.bids, (*bid).live) {
		return
	}
	spare := func(host *bid) int { return host.demand.Cores - host.guestCores }
	if best := slices.MaxFunc(hosts, func(x, y *bid) int { return cmp.Compare(spare(x), spare(y)) }); spare(best) >= j.Spec.Request.TotalCores() {
		hosts = []*bid{best}
	}
	for _, host := range hosts {
		b.newBid(j, host.site, &match.Match{Target: model.Target{Queue: host.Target.Queue}}, model.Host{Bid: host.ID, Folder: host.Place.Folder})
	}
}

// advanceHosted hands a guest's bid to its host, which is safe to repeat, and takes the end of the host
// for what a scheduler's listing would say.
func (b *Broker) advanceHosted(d *bid) {
	if (d.State == model.BidStaged || d.State == model.BidUnknown) && !d.job.Doubtful && b.dial(&d.call, d) {
		b.submit(d)
	}
	if host := b.bids[d.Host.Bid]; (host == nil || host.State.Final() || d.vanished) && d.Submitted && !d.dead {
		d.dead = true
		b.miss(d)
	}
}

func (b *Broker) lodged(d *bid, fault *model.Fault) {
	switch ok := b.hangUp(&d.call, d, fault); {
	case d.State != model.BidSubmitting:
	case ok:
		d.Reason = "waiting in " + d.Slot.String()
		b.setBid(d, model.BidQueued)
	case fault.IsRefusal() || d.call.failures >= maxTries:
		b.bar(d, fault.Msg)
		b.closeBid(d, model.BidRefused, fault.Msg)
	default:
		b.setBid(d, model.BidUnknown)
	}
}
