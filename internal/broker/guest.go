package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A guest is a job in a booked slot. Its queues are the slot's parts, and their pilots its schedulers. In
// all else it is a job like any other, with a pilot and a grant of its own.

// holding is what a slot remembers of one of its holders.
type holding struct {
	hosting   *bid // the host that its guests last heard of
	hostUp    bool
	served    bool      // it has run a guest
	idleSince time.Time // in a pool, while it has none
}

func (j *job) isGuest() bool { return j.slot.Booked && !j.Spec.Hold }

// admitGuest returns the slot that a job names, unless no part of that can ever run it.
func (b *Broker) admitGuest(sub Submission) (*slot, error) {
	spec := sub.Spec
	s := b.slots[spec.Slot]
	switch {
	case s == nil || s.Owner != sub.Owner || s.over():
		return nil, &model.NoQueueError{Verdicts: []model.Verdict{{Site: spec.Slot.String(), Decision: model.Rejected, Detail: "the slot is over"}}}
	case s.Elastic:
		return nil, model.Invalidf("--slot %s: that is a pool; want a slot that berth book has made, or --pool NAME", s.ID)
	case !s.Booked:
		return nil, model.Invalidf("--slot %s: that slot is %s's own; want one that berth book has made", s.ID, s.Jobs[0])
	case spec.Part < 0 || spec.Part > len(s.parts):
		return nil, model.Invalidf("--slot %s/%d: the slot has %s", s.ID, spec.Part, model.Count(len(s.parts), "part"))
	}
	if err := b.checkSites(spec); err != nil {
		return nil, err
	}
	b.hostsFor(&job{Job: model.Job{Spec: spec}, slot: s})
	if !hopeful(b.verdicts) {
		return nil, &model.NoQueueError{Verdicts: slices.Clone(b.verdicts)}
	}
	return s, nil
}

// host returns the bid whose pilot is to run a part's guests, if that is known yet. A slot takes guests
// once it is acquired as a whole, or if its one part may begin with no broker present.
func (j *job) host() *bid {
	g, s := j.grant, j.slot
	if g == nil || s.over() || !g.holder.live() || g.State != model.GrantWritten && g.State != model.GrantClaimed ||
		!s.Elastic && s.State == model.SlotBound && (!g.Standing || len(s.parts) > 1) {
		return nil
	}
	return g.holder
}

// noticeHosts reports whether a slot's hosts have changed, or come up, since it was last asked. Guests at a
// host that is one no more think again.
func (b *Broker) noticeHosts(s *slot) (changed bool) {
	for _, part := range s.parts {
		host := part.host()
		up := host != nil && host.holdsCores()
		if old := part.hosting; old != nil && old != host {
			b.touchGuests(old)
		}
		changed = changed || part.hosting != host || part.hostUp != up
		part.hosting, part.hostUp = host, up
	}
	return changed
}

func (b *Broker) touchGuests(host *bid) {
	for i := 0; i < len(host.site.bids) && host.guestCores > 0; i++ {
		if d := host.site.bids[i]; d.Host.Bid == host.ID {
			d.job.replan = true
			b.agenda.touch(d.job)
		}
	}
}

// rehouse has a booked slot's guests think again when its hosts have changed.
func (b *Broker) rehouse(s *slot) {
	if !b.noticeHosts(s) && !s.over() {
		return
	}
	s.guests = slices.DeleteFunc(s.guests, func(j *job) bool { return j.State.Final() })
	for _, j := range s.guests {
		j.replan = true
		b.agenda.touch(j)
	}
}

// hostsFor gives a verdict on each part of a guest's slot, and returns the hosts that could be asked now.
func (b *Broker) hostsFor(j *job) (hosts []*bid) {
	b.verdicts = b.verdicts[:0]
	s := j.slot
	for i, part := range s.parts {
		v := model.Verdict{Site: s.ID.String(), Decision: model.Rejected}
		if len(s.Jobs) > 1 {
			v.Queue = strconv.Itoa(i + 1)
		}
		host := part.host()
		switch v.Detail = b.guestMisfit(j, part, host); {
		case j.Spec.Part != 0 && j.Spec.Part != i+1:
			v.Detail = "was not named by --slot"
		case v.Detail != "":
		case host == nil:
			v.Decision, v.Detail = model.Deferred, "is not acquired yet"
		case j.awaitsInput():
			v.Decision, v.Detail = model.Deferred, "waiting for "+j.Spec.WaitFor
		case j.blocked():
			v.Decision, v.Detail = model.Deferred, "waiting for "+j.Awaits[0].String()
		default:
			v.Decision = model.Chosen
			asked := slices.ContainsFunc(j.bids, func(d *bid) bool { return d.Host.Bid == host.ID && !d.State.Final() })
			if !asked && (host.site.inReach() || !s.Elastic) {
				hosts = append(hosts, host)
			}
		}
		b.verdicts = append(b.verdicts, v)
	}
	return hosts
}

// timeLeft returns how long a part can still run guests.
func (j *job) timeLeft(now time.Time) time.Duration {
	switch s, limit := j.slot, j.Spec.Limit(); {
	case limit == 0:
		return model.MaxDuration
	case !s.Elastic && !s.End.IsZero():
		return s.End.Sub(later(s.Start, now))
	case j.StartedAt.IsZero():
		return limit
	default:
		return j.StartedAt.Add(limit).Sub(now)
	}
}

// guestMisfit returns why a part can never run a guest, or "". Its pilot judges the single nodes.
func (b *Broker) guestMisfit(j, part *job, host *bid) string {
	need, has, left := &j.Spec.Request, &part.Spec.Request, part.timeLeft(b.now)
	switch {
	case need.TotalCores() > has.TotalCores() && !has.Exclusive:
		return fmt.Sprintf("needs %d cores, has %d", need.TotalCores(), has.TotalCores())
	case need.TotalGPUs() > has.TotalGPUs():
		return fmt.Sprintf("needs %s, has %d", model.Count(need.TotalGPUs(), "GPU"), has.TotalGPUs())
	case j.needs() >= left+model.Lateness:
		return fmt.Sprintf("needs %s, has %s left", model.FormatDuration(j.needs()), model.FormatDuration(max(left, 0).Truncate(time.Second)))
	case j.Spec.Array != nil && j.Spec.Parent == 0 && !j.Spec.Array.Apart && j.needs() >= left:
		return fmt.Sprintf("each task needs %s, which leaves no time to start it; ask for less", model.FormatDuration(j.needs()))
	case j.slot.Elastic && (j.Spec.Project != part.Spec.Project || j.Spec.Credential != part.Spec.Credential):
		return "was got for another project, or with another credential"
	case j.slot.Elastic && (need.TotalMemory() > has.TotalMemory() || need.Features != "" && need.Features != has.Features):
		return "was got for jobs that need other nodes"
	}
	var at *site
	switch {
	case host != nil:
		if strike := j.strike(host.Site, host.Target.Queue, host.ID); strike != nil && strike.Barred {
			return strike.Detail
		}
		at = host.site
	case len(part.Spec.Sites) == 1 && b.sites[part.Spec.Sites[0]] != nil: // or it names a group
		at = b.siteFor(part, part.Spec.Sites[0])
	default:
		return ""
	}
	why := match.Settings(j.Spec, &at.Site)
	if why == "" && at.desc != nil && j.Spec.OS != "" {
		why = match.ClassOf(&at.Site, at.desc).Bars(match.Category(j.Spec))
	}
	if why != "" {
		return fmt.Sprintf("is at %s, which %s", at.Name, why)
	}
	return ""
}

// whyHomeless says why a guest whose slot is over did not run.
func (j *job) whyHomeless() string {
	switch s := j.slot; {
	case cmp.Or(s.Fate, s.State) == model.SlotMissed:
		return s.Reason
	case j.awaitsInput():
		return "the slot ended before " + j.Spec.WaitFor + " appeared"
	case j.blocked():
		return fmt.Sprintf("the slot ended before %s did", j.Awaits[0])
	}
	return "the slot ended before the job could start"
}

// placeGuest takes back a guest's bids at hosts that are gone, and finds it another.
func (b *Broker) placeGuest(j *job) {
	s := j.slot
	if s.over() {
		b.abandon(j, j.whyHomeless())
		return
	}
	for _, d := range j.bids {
		if host := b.bids[d.Host.Bid]; host == nil || host.job.host() != host {
			b.closeBid(d, model.BidCancelled, "the slot has lost those machines")
		}
	}
	switch bidding := slices.ContainsFunc(j.bids, (*bid).live); {
	case !j.isRunner() && !s.Elastic:
		b.chooseHosts(j, bidding)
	case bidding || j.blocked():
	case j.isRunner() && len(j.Part.Strikes) > 0: // it has the one bid that it was made with
		b.abandon(j, j.Part.Strikes[0].Detail)
	case j.isRunner():
		b.cancel(j)
	case b.reached(j, j.Spec.Window.Earliest):
		b.lineUpGuest(j)
	default:
		j.replanAt = j.Spec.Window.Earliest
	}
}

// chooseHosts bids at the part with the most cores to spare if that has enough, and otherwise at every part.
func (b *Broker) chooseHosts(j *job, bidding bool) {
	hosts := b.hostsFor(j)
	b.keepVerdicts(j)
	if !hopeful(b.verdicts) && (j != j.slot.tenant || !j.slot.biding()) {
		b.abandon(j, (&model.NoQueueError{Verdicts: b.verdicts}).Error())
		return
	}
	if limit, end := j.Spec.Limit(), j.slot.End; limit > 0 && !end.IsZero() {
		j.replanAt = end.Add(model.Lateness - limit)
		b.agenda.alarm(j, j.replanAt)
	}
	if len(hosts) == 0 || bidding {
		return
	}
	if best := slices.MaxFunc(hosts, func(x, y *bid) int { return cmp.Compare(x.room(), y.room()) }); best.room() >= j.Spec.Request.TotalCores() {
		hosts = []*bid{best}
	}
	for _, host := range hosts {
		b.lodge(j, host)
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
