package broker

import (
	"slices"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A queue's merit for a job is the product of how reliable its site has been for such jobs, whether it grants
// the job's wishes, and how it stands in what the job prefers. Each of the last two runs from a half to one.

// rate gives each of the options its demerit.
func (b *Broker) rate(j *job) {
	favour, _ := match.Compile(j.Spec.Favour, false) // it was checked when it came in
	var room [4]string
	traits := match.Traits(room[:0], j.Spec)
	b.merits = b.merits[:0]
	for i := range b.candidates {
		s, queue := b.candidates[i].site, b.candidates[i].match.Target.Queue
		merit := b.reliability[s.Name].Of(b.now, traits)
		if favour != nil {
			o := b.tally(s, queue.Partition)
			b.merits = append(b.merits, favour.Of(&s.Site, s.desc, queue, match.Now{FreeCores: o.Free, Slowdown: o.Slowdown, Reliability: merit}))
		}
		if !match.Grants(j.Spec, &s.Site, s.desc) {
			merit /= 2
		}
		b.options[i].Demerit = 1 - merit
	}
	if len(b.merits) == 0 {
		return
	}
	least, most := slices.Min(b.merits), slices.Max(b.merits)
	for i := 0; i < len(b.merits) && least < most; i++ {
		o := &b.options[i]
		o.Demerit = 1 - (1-o.Demerit)*(1+(b.merits[i]-least)/(most-least))/2
	}
}

// retryElsewhere passes over the sites at which a job has failed, as long as there is one where it has failed less.
func (b *Broker) retryElsewhere(j *job) {
	if len(j.Failures) == 0 {
		return
	}
	failures := func(site string) (n int) {
		for _, f := range j.Failures {
			if f.Site == site {
				n++
			}
		}
		return n
	}
	fewest := len(j.Failures)
	for _, v := range b.verdicts {
		if v.Decision == model.Spare || v.Decision == model.Chosen {
			fewest = min(fewest, failures(v.Site))
		}
	}
	b.passOver("the job has failed there, so it is tried elsewhere", func(c *candidate) bool { return failures(c.site.Name) > fewest })
}

// learnFrom counts an attempt for or against its site. One that the job itself failed counts against the site
// only once the job has succeeded at another.
func (b *Broker) learnFrom(j *job, g *grant, state model.JobState) {
	if g.holder.Hosted() || j.Spec.Hold || j.Doubtful || state == model.JobCancelled {
		return
	}
	site := g.holder.Site
	if state == model.JobSucceeded {
		b.countTrial(j, site, true)
		for _, f := range j.Failures {
			if f.Own && f.Site != site {
				b.countTrial(j, f.Site, false)
			}
		}
		return
	}
	own := g.Result != nil && (g.Result.Cause == model.CauseExit || g.Result.Cause == model.CauseTimeLimit)
	if j.Failures = append(j.Failures, model.Failure{Site: site, Own: own}); !own {
		b.countTrial(j, site, false)
	}
}

func (b *Broker) countTrial(j *job, site string, good bool) {
	if b.reliability[site] == nil {
		b.reliability[site] = match.Reliability{}
	}
	var room [4]string
	for _, trait := range match.Traits(room[:0], j.Spec) {
		if t := b.reliability[site].Add(b.now, site, trait, good); t.Bad > 0 { // or else there is nothing to remember
			b.out.Changed.Trials = append(b.out.Changed.Trials, t)
		}
	}
}

func (b *Broker) recall(trials []model.Trials) {
	b.reliability = map[string]match.Reliability{}
	for _, t := range trials {
		if b.reliability[t.Site] == nil {
			b.reliability[t.Site] = match.Reliability{}
		}
		b.reliability[t.Site][t.Property] = t
	}
}
