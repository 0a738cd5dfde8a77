package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// matched is a site's answer for the spec that was last asked about, as the next question is often the same.
type matched struct {
	spec    *model.Spec
	desc    *model.Description
	matches []match.Match
}

// match returns the answer for each of the site's queues. It is valid until the site is next asked.
func (s *site) match(spec *model.Spec) []match.Match {
	if m := &s.matched; m.spec != spec || m.desc != s.desc {
		*m = matched{spec, s.desc, match.Queues(m.matches[:0], spec, &s.Site, s.desc)}
	}
	return s.matched.matches
}

// candidate is a queue that the job could bid at now.
type candidate struct {
	site    *site
	match   match.Match
	verdict int // its index
}

// place makes the bids that the job's policy calls for, and records why the other queues are not
// asked. A job that no queue is left for fails.
func (b *Broker) place(j *job) {
	j.replan, j.replanAt = false, time.Time{}
	switch timed := j.Spec.Window.Timed(); {
	case j.isGuest():
		b.placeGuest(j)
		return
	case timed && j.slot.Promise.Refused:
		b.abandon(j, "the slot was refused: its odds are short, and no site signed for it or made a reservation")
		return
	case j.blocked():
		return
	case timed:
		if b.schedule(j); j.State != model.JobPending { // it was split
			return
		}
	default:
		policy := cmp.Or(j.Spec.Policy, b.planner.Policy)
		if b.survey(j, policy); !b.awaitLoad(j, policy) {
			b.widen(j, policy)
		}
	}
	if b.keepVerdicts(j); !j.replanAt.IsZero() {
		b.agenda.alarm(j, j.replanAt)
	}
	if !hopeful(b.verdicts) && j.grant == nil && !slices.ContainsFunc(j.bids, (*bid).live) && !j.slot.biding() {
		b.noteExhausted(j)
		b.endJob(j, model.JobFailed, (&model.NoQueueError{Verdicts: b.verdicts, Slot: j.Spec.Hold}).Error())
	}
}

// thinkBy has the job placed again at a time, or sooner.
func (j *job) thinkBy(at time.Time) {
	if j.replanAt.IsZero() || at.Before(j.replanAt) {
		j.replanAt = at
	}
}

func (b *Broker) keepVerdicts(j *job) {
	if !slices.Equal(j.Part.Verdicts, b.verdicts) {
		j.Part.Verdicts = slices.Clone(b.verdicts)
		b.saveJob(j)
	}
}

func hopeful(verdicts []model.Verdict) bool {
	return slices.ContainsFunc(verdicts, func(v model.Verdict) bool { return v.Decision != model.Rejected })
}

// passOver takes candidates away, and says why.
func (b *Broker) passOver(why string, passed func(*candidate) bool) {
	b.candidates = slices.DeleteFunc(b.candidates, func(c candidate) bool {
		pass := passed(&c)
		if pass {
			b.verdicts[c.verdict].Detail = why
		}
		return pass
	})
}

func (b *Broker) choose(c *candidate) {
	b.verdicts[c.verdict].Decision, b.verdicts[c.verdict].Detail = model.Chosen, ""
}

// survey gives a verdict on every queue, and collects those that could be asked now.
func (b *Broker) survey(j *job, policy model.Policy) {
	b.verdicts, b.candidates = b.verdicts[:0], b.candidates[:0]
	roster := b.roster(j.Owner, j.Spec)
	found, bars := false, roster.lookup(j.Spec).Bars // found is set once the job has a queue that it may yet run in
	j.unaffordable = false
	for i, s := range roster.sites {
		why := roster.bars(i, j.Spec)
		if why == "" && s.desc != nil {
			why = bars[i]
		}
		if why == "" && found && policy == model.Isolated {
			why = "the policy isolated keeps the job at the first site that fits"
		}
		switch {
		case why != "":
			b.verdicts = append(b.verdicts, model.Verdict{Site: s.Name, Decision: model.Rejected, Detail: why})
		case s.desc == nil:
			found = true
			b.enlist(j, s)
			b.verdicts = append(b.verdicts, model.Verdict{Site: s.Name, Decision: model.Deferred, Detail: s.trouble()})
		default:
			matches := s.match(j.Spec)
			for i := range matches {
				decision, why := b.consider(j, s, &matches[i])
				if found = found || decision != model.Rejected; decision == model.Spare {
					why = plan.WhyNot(policy)
					b.candidates = append(b.candidates, candidate{s, matches[i], len(b.verdicts)})
				}
				b.verdicts = append(b.verdicts, verdict(s, matches[i].Target, decision, why))
			}
		}
	}
	b.holdLeases(j)
	b.holdDelegates(j)
}

// consider decides about one queue, leaving the choice among the spare ones to the policy.
func (b *Broker) consider(j *job, s *site, m *match.Match) (model.Decision, string) {
	if m.Misfit != "" {
		return model.Rejected, m.Misfit
	}
	queue := m.Target.Queue
	if strike := j.strike(s.Name, queue, 0); strike != nil && strike.Barred {
		return model.Rejected, strike.Detail
	}
	// A bid that is closing counts too, so that a queue never has two of one job's.
	for _, d := range j.bids {
		if d.site == s && d.Target.Queue == queue && !d.State.Final() {
			return model.Chosen, ""
		}
	}
	if g := j.grant; g != nil && !g.holder.site.inReach() {
		return model.Deferred, fmt.Sprintf("could not start the job before %s is back", g.holder.Site)
	}
	if w := j.Spec.At(s.Speed).Window; w != j.Spec.Window && w.Latest.Before(later(b.now, w.Earliest)) {
		return model.Rejected, fmt.Sprintf("at a speed of %g it would not finish in time", s.Speed)
	}
	if decision, why := b.afford(j, s, queue); why != "" {
		j.unaffordable = j.unaffordable || decision == model.Rejected
		return decision, why
	}
	if why := b.obstacle(j, s, queue); why != "" {
		b.enlist(j, s)
		return model.Deferred, why
	}
	return model.Spare, ""
}

// widen bids at the best of the candidates for as long as the policy wants another bid.
func (b *Broker) widen(j *job, policy model.Policy) {
	if j.Spec.Prefer == model.Cheapest {
		b.keepCheapest(j)
	}
	if policy == model.Race {
		b.keepRacing(j)
	}
	b.retryElsewhere(j)
	job := demandOf(j.Owner, &j.Spec.Request)
	for pictured := false; len(b.candidates) > 0; pictured = true {
		at, wanted := b.planner.NextBid(policy, b.standing(j))
		if !wanted {
			return
		}
		if !b.reached(j, at) {
			j.thinkBy(at)
			return
		}
		if !pictured {
			b.picture(policy, job)
			b.rate(j)
		}
		i := b.planner.Choose(policy, b.options, job.Cores)
		c := &b.candidates[i]
		if _, dear := b.afford(j, c.site, c.match.Target.Queue); dear != "" || c.site.live >= c.site.MaxBids { // another bid has just taken what was left
			j.replan = true
			b.agenda.touch(j)
			return
		}
		d := b.newBid(j, c.site, &c.match, model.Bid{})
		if earliest := j.Spec.Window.Earliest; earliest.After(b.now) {
			d.Begin = earliest
		}
		if plan.Forecasts(policy) {
			b.expect(d, *b.options[i].Wait())
			d.ExpectedAt = d.joins().Add(b.options[i].Expected(job.Cores))
		}
		b.announce(d)
		if b.choose(c); d.delegated() || b.hasDelegate() {
			j.replan = true // which of the rest may be asked has changed
			b.agenda.touch(j)
			return
		}
		b.candidates, b.options = slices.Delete(b.candidates, i, i+1), slices.Delete(b.options, i, i+1)
	}
}

// standing sums up the job's bids that can come to something.
func (b *Broker) standing(j *job) (st plan.Standing) {
	for _, d := range j.bids {
		s := d.site
		if !d.live() || s.state != model.SiteUp || !d.Submitted && s.cool(d.Target.Queue) != nil {
			continue
		}
		st.Bids++
		st.Started = st.Started || progress(d) > 0
		st.LastAt, st.LastExpectedAt = d.joins(), d.ExpectedAt
	}
	return st
}

func verdict(s *site, t model.Target, d model.Decision, detail string) model.Verdict {
	return model.Verdict{Site: s.Name, Queue: t.Queue.String(), Decision: d, Detail: detail}
}
