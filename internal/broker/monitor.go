package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// This file watches a timed slot's agreement and its contracts. It warns, and records who broke what.
// The cure is the part's ordinary planning, which counts on no contract that is in doubt.

// monitor compares a timed part with what was agreed.
func (b *Broker) monitor(j *job) {
	for _, d := range j.bids {
		if d.signed() {
			b.advanceSigned(d)
		}
		if c := d.contract(); c != nil && c.State == model.AgreementActive {
			b.watchContract(d)
		}
	}
	b.conclude(j.slot)

	g := j.grant
	if g == nil || j.State == model.JobCancelling {
		return
	}
	d, finish := g.holder, j.finish(g.holder)
	if d.Won && (g.Run > 0 || d.State == model.BidQueued) && g.State == model.GrantClaimed {
		if again := cmp.Or(d.Lives[len(d.Lives)-1].UpAt, b.now); d.State == model.BidQueued && b.now.After(j.Spec.Window.Latest) || again.After(j.Spec.Window.Latest) {
			b.warn(j, model.LateFinish, d.Site+" has requeued the job, which may now not finish in time")
		}
	}
	if d.site.state == model.SiteUnreachable {
		b.warn(j, model.LostSite, fmt.Sprintf("%s has the grant and can't be reached (%s)", d.Site, d.site.detail))
		// A broker that was away can't tell since when the site has been.
		if b.wokeAt.Before(finish) && b.reached(j, finish.Add(model.Lateness)) {
			b.lostAttempt(j, d, d.Site+" is still out of reach at the latest finish", "no other site gets the job, since it may have started")
		}
	}
}

// finish returns when the job should be over, if that bid runs it.
func (j *job) finish(d *bid) time.Time { return j.Spec.At(d.Speed).End() }

// watchContract warns of a contract that is in doubt, and judges one whose bid has ended without the job.
func (b *Broker) watchContract(d *bid) {
	j := d.job
	switch live := d.live(); {
	case live && d.short > 0 && d.Won && len(d.Lives) > 0:
		v := model.Violation{Breach: model.FewerResources, Detail: d.shortage("gave"), Action: "it runs with those, as no other site could stand in"}
		b.violate(j, d, v)
		b.violate(j, nil, blamed(v, d.Site))
	case live && d.short > 0:
		b.warn(j, model.FewerResources, d.shortage("expects to have"))
	case live && d.site.lost():
		b.warn(j, model.LostSite, fmt.Sprintf("%s has signed, and is %s", d.Site, d.site.trouble()))
	case live, d.Won: // the end of its attempt decides
	default:
		if breach, detail := b.breachBy(d); breach != "" {
			b.violate(j, d, model.Violation{Breach: breach, Detail: detail, Action: d.remedy()})
		} else {
			b.closeContract(d, model.AgreementCancelled)
		}
	}
}

func (s *site) lost() bool {
	return s.state == model.SiteUnreachable || s.state == model.SiteUnavailable
}

// breachBy returns how a site has broken the contract of a bid that has ended without the job, if it has.
func (b *Broker) breachBy(d *bid) (breach model.Breach, detail string) {
	switch j, s := d.job, d.site; {
	case j.State == model.JobCancelling && !j.wasSplit(), j.State == model.JobCancelled, b.missedTime(j):
	case s.lost():
		return model.LostSite, fmt.Sprintf("%s is %s", d.Site, s.trouble())
	case d.short > 0:
		return model.FewerResources, d.shortage("could give")
	case d.unfit:
	case cmp.Or(d.Fate, d.State) == model.BidFailed:
		return model.LostSite, fmt.Sprintf("%s has lost the booking: %s", d.Site, d.Reason)
	case d.ReadyAt.IsZero() && s.state == model.SiteUp && b.now.After(d.Terms.Window.Latest) && j.grant == nil:
		return model.LateStart, d.Site + " did not start it in time"
	}
	return "", ""
}

// remedy says what is done about a bid whose contract is broken.
func (d *bid) remedy() string {
	j := d.job
	i := slices.IndexFunc(j.bids, func(o *bid) bool { return o != d && o.live() && (o.sound() || progress(o) > 0 || o.Won) })
	switch {
	case j.wasSplit():
		return "its cores are shared out among other sites"
	case j.State.Final():
		return "no other site could stand in"
	case i >= 0:
		return "moved to " + j.bids[i].Site
	}
	return "Berth looks for other machines"
}

func (j *job) wasSplit() bool { return !slices.Contains(j.slot.parts, j) }

func (d *bid) shortage(verb string) string {
	return fmt.Sprintf("%s %s %d of the %s that it signed for", d.Site, verb, d.Terms.Cores-d.short, model.Count(d.Terms.Cores, "core"))
}

func blamed(v model.Violation, site string) model.Violation {
	v.Fault, v.Site = model.PartySite, site
	return v
}

// fallShort notes how many of its cores a site will not give a bid that it has signed for.
func (b *Broker) fallShort(d *bid, cores int) {
	if cores = max(cores, 0); d.signed() && d.short != cores {
		d.short, d.job.replan = cores, true
		b.agenda.touch(d.job)
	}
}

func (b *Broker) closeContract(d *bid, state model.AgreementState) {
	if c := d.contract(); c != nil && c.State == model.AgreementActive {
		c.State = state
		d.site.standing.Add(c)
		b.saveSlot(d.job.slot)
	}
}

// judgeAttempt compares an attempt that has ended with what was agreed.
func (b *Broker) judgeAttempt(j *job, g *grant, reason string, retrying bool) {
	d, r := g.holder, g.Result
	if d.signed() { // all of its records may have come at once
		b.advanceSigned(d)
	}
	switch late := j.EndedAt.Sub(j.finish(d)); {
	case j.State == model.JobCancelling || j.Doubtful:
	case r == nil || r.Cause == model.CauseRevoked || r.Cause == model.CauseRequeued:
		if retrying {
			b.violate(j, d, model.Violation{Breach: model.LostSite, Detail: reason, Action: "the job is tried again"})
			b.warn(j, model.LostSite, reason)
			b.note(j, model.EventAction, d.ID, "the job is tried again")
		} else {
			b.lostAttempt(j, d, reason, j.slot.offer())
		}
	case j.Spec.Hold:
	case late > 2*model.Lateness:
		v := model.Violation{Breach: model.LateFinish, Detail: "it ended " + model.FormatDuration(late.Round(time.Second)) + " after the latest finish"}
		if v.Fault = model.PartyUser; j.Spec.Script == nil || j.Spec.Script.Warning == nil { // or it requeued itself, after its checkpoint
			b.violate(j, d, v)
			v = blamed(v, d.Site)
		}
		b.violate(j, nil, v)
	case r.Cause == model.CauseTimeLimit && !j.Spec.Window.Fixed() && !retrying:
		b.violate(j, nil, model.Violation{Breach: model.LateFinish, Fault: model.PartyUser, Detail: "it needed more than the agreed time", Action: j.slot.offer()})
	}
	b.closeContract(d, model.AgreementFulfilled)
}

// lostAttempt records that a site has taken away machines that were in use, for good.
func (b *Broker) lostAttempt(j *job, d *bid, detail, action string) {
	v := model.Violation{Breach: model.LostSite, Detail: detail, Action: action}
	b.violate(j, d, v)
	b.violate(j, nil, blamed(v, d.Site))
}

// judgeMiss finds who is at fault for a slot that was missed.
func (b *Broker) judgeMiss(s *slot, cause *job) {
	p := s.Promise
	if p == nil || p.Provisional || p.Refused {
		return
	}
	v := model.Violation{Breach: model.LateStart, Fault: model.PartyBerth, Detail: cause.Reason, Action: s.offer()}
	needsLogin := slices.ContainsFunc(cause.waitsAt, func(s *site) bool { return s.state == model.SiteNeedsLogin })
	if cause.blocked() || cause.Doubtful || cause.unaffordable || b.missedTime(cause) || needsLogin || slices.ContainsFunc(cause.bids, func(d *bid) bool { return d.unfit }) {
		v.Fault = model.PartyUser
	} else if n := len(p.Violations); n > 0 && p.Violations[n-1].Contract != 0 {
		v = blamed(v, p.Violations[n-1].Site)
	}
	b.violate(cause, nil, v)
}

func (s *slot) offer() string {
	return fmt.Sprintf("berth agreement renegotiate %s offers other terms", model.AgreementID(s.ID))
}

// warn tells of a breach that may be coming, once for each kind.
func (b *Broker) warn(j *job, breach model.Breach, detail string) {
	if p := j.slot.Promise; p != nil {
		if slices.Contains(p.Warned, breach) {
			return
		}
		p.Warned = append(p.Warned, breach)
		b.saveSlot(j.slot)
	}
	b.alert(j, model.EventAtRisk, breach, detail)
}

// alert adds a warning or a violation to the history of the job that its user knows.
func (b *Broker) alert(j *job, kind model.EventKind, breach model.Breach, detail string) {
	if s := j.slot; s.tenant != nil {
		j = s.tenant
	}
	b.note(j, kind, 0, detail)
	b.out.Changed.Events[len(b.out.Changed.Events)-1].Breach = breach
}

// violate records a breach of a bid's contract, if it has one in force, or with no bid, of the slot's
// agreement. Each is broken once in each way, and pays its penalty once. A job with no set time has no
// agreement, and so only hears of it.
func (b *Broker) violate(j *job, d *bid, v model.Violation) {
	s, p := j.slot, j.slot.Promise
	line := model.Charge{At: b.now, Owner: s.Owner, Project: j.Spec.Project, Slot: s.ID, Breach: v.Breach}
	switch {
	case d != nil:
		c := d.contract()
		if c == nil || c.State != model.AgreementActive {
			return
		}
		v = blamed(v, d.Site)
		v.Contract, v.Penalty = 1+slices.IndexFunc(p.Contracts, func(c model.Contract) bool { return c.Bid == d.ID }), c.Penalty
		line.Site, line.Queue, line.Bid = d.Site, d.Target.Queue.String(), d.ID
		b.closeContract(d, model.AgreementViolated)
	case p == nil:
	case slices.ContainsFunc(p.Violations, func(o model.Violation) bool { return o.Contract == 0 && o.Breach == v.Breach }):
		return
	case v.Fault != model.PartyUser && !slices.ContainsFunc(p.Violations, func(o model.Violation) bool { return o.Contract == 0 && o.Penalty > 0 }):
		v.Penalty = p.Penalty
	}
	if v.At = b.now; p != nil {
		p.Violations = append(p.Violations, v)
		b.saveSlot(s)
	}
	if line.Penalty = v.Penalty; v.Fault != model.PartyUser {
		b.out.Changed.Charges = append(b.out.Changed.Charges, line)
	}
	detail := v.Detail
	if v.Penalty > 0 {
		detail += fmt.Sprintf("; %s owes %s", cmp.Or(line.Site, "Berth"), v.Penalty)
	}
	if b.alert(j, model.EventViolation, v.Breach, detail); v.Action != "" {
		b.alert(j, model.EventAction, v.Breach, v.Action)
	}
}
