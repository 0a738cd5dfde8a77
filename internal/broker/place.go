package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// admit returns nil if some queue fits the job, or may once its site answers.
func (b *Broker) admit(sub Submission) error {
	for _, name := range sub.Spec.Sites {
		if s := b.sites[name]; s == nil || s.Retired {
			return model.Invalidf("--site %q: no such site; want one of %s", name, strings.Join(b.siteNames(), ", "))
		}
	}
	var verdicts []model.Verdict
	var asking, silent bool
	for _, s := range b.ranked {
		if why := match.Settings(sub.Spec, &s.Site); why != "" {
			verdicts = append(verdicts, model.Verdict{Site: s.Name, Decision: model.Rejected, Detail: why})
			continue
		}
		if s.desc != nil {
			for _, m := range b.match(sub.Spec, s) {
				if m.Misfit == "" {
					return nil
				}
				verdicts = append(verdicts, verdict(s, m.Target, model.Rejected, m.Misfit))
			}
		}
		// Nobody is turned away on the strength of an old description.
		if s.state == model.SiteUntried || s.state == model.SiteUp && b.now.Sub(s.describedAt) > s.Poll+freshFor {
			asking = true
			b.refresh(s)
		}
		silent = silent || s.desc == nil
	}
	switch {
	case asking && !sub.Insist:
		return ErrUndecided
	case silent:
		return nil
	}
	return &model.NoQueueError{Verdicts: verdicts}
}

func (b *Broker) match(spec *model.Spec, s *site) []match.Match {
	b.matches = match.Queues(b.matches[:0], spec, &s.Site, s.desc)
	return b.matches
}

// place bids at every queue that can serve the job and can be asked now, and records why the others
// are not asked. A job that no queue is left for fails.
func (b *Broker) place(j *job) {
	j.replan = false
	verdicts := make([]model.Verdict, 0, len(b.ranked))
	for _, s := range b.ranked {
		if why := match.Settings(j.Spec, &s.Site); why != "" {
			verdicts = append(verdicts, model.Verdict{Site: s.Name, Decision: model.Rejected, Detail: why})
			continue
		}
		if s.desc == nil {
			b.enlist(j, s)
			verdicts = append(verdicts, model.Verdict{Site: s.Name, Decision: model.Deferred, Detail: s.trouble()})
			continue
		}
		for _, m := range b.match(j.Spec, s) {
			decision, why := b.consider(j, s, &m)
			verdicts = append(verdicts, verdict(s, m.Target, decision, why))
		}
	}
	if part := j.part(); !slices.Equal(part.Verdicts, verdicts) {
		part.Verdicts = verdicts
		b.saveSlot(j)
	}

	hope := slices.ContainsFunc(verdicts, func(v model.Verdict) bool { return v.Decision != model.Rejected })
	if !hope && j.grant == nil && !slices.ContainsFunc(j.bids, (*bid).live) {
		b.endJob(j, model.JobFailed, (&model.NoQueueError{Verdicts: verdicts}).Error())
	}
}

// consider decides about one queue, and bids there if it is chosen.
func (b *Broker) consider(j *job, s *site, m *match.Match) (model.Decision, string) {
	if m.Misfit != "" {
		return model.Rejected, m.Misfit
	}
	queue := m.Target.Queue
	if strike := j.strike(s.Name, queue); strike != nil && strike.Barred {
		return model.Rejected, strike.Detail
	}
	// A bid that is closing counts too, so that a queue never has two of one job's.
	if slices.ContainsFunc(j.bids, func(d *bid) bool { return d.site == s && d.Target.Queue == queue && !d.State.Final() }) {
		return model.Chosen, ""
	}
	if g := j.grant; g != nil && !g.holder.site.inReach() && j.expiredAt(s.Name, queue) {
		b.enlist(j, g.holder.site)
		return model.Deferred, fmt.Sprintf("could not start the job before %s is back", g.holder.Site)
	}
	if why := b.obstacle(s, queue); why != "" {
		b.enlist(j, s)
		return model.Deferred, why
	}
	b.newBid(j, s, m)
	return model.Chosen, ""
}

func verdict(s *site, t model.Target, d model.Decision, detail string) model.Verdict {
	return model.Verdict{Site: s.Name, Queue: t.Queue.String(), Decision: d, Detail: detail}
}

func (j *job) strike(site string, queue model.Queue) *model.Strike {
	strikes := j.part().Strikes
	for i := range strikes {
		if strikes[i].Site == site && strikes[i].Queue == queue.String() {
			return &strikes[i]
		}
	}
	return nil
}

// expiredAt reports whether a pilot from that queue has already waited in vain for the job's grant.
func (j *job) expiredAt(site string, queue model.Queue) bool {
	return j.grant != nil && slices.Contains(j.grant.missedBy, model.Where(site, queue.String()))
}

// blame holds a failure against the bid's queue: the queue cools down, and the job gives it up if
// it fails too often.
func (b *Broker) blame(d *bid, why string) {
	b.coolDown(d.site, d.Target.Queue, why, false)
	if strike := b.addStrike(d, why); strike.Count >= plan.MaxStrikes {
		strike.Barred, strike.Detail = true, fmt.Sprintf("failed %d times: %s", strike.Count, why)
	}
}

// bar keeps the job from the bid's queue for good. Other jobs may still use it.
func (b *Broker) bar(d *bid, why string) { b.addStrike(d, why).Barred = true }

func (b *Broker) addStrike(d *bid, why string) *model.Strike {
	j := d.job
	strike := j.strike(d.Site, d.Target.Queue)
	if strike == nil {
		part := j.part()
		part.Strikes = append(part.Strikes, model.Strike{Site: d.Site, Queue: d.Target.Queue.String()})
		strike = &part.Strikes[len(part.Strikes)-1]
	}
	strike.Count++
	strike.Detail = cmp.Or(why, strike.Detail)
	j.replan = true
	b.saveSlot(j)
	return strike
}
