package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/agreement"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A width that no one site can promise is split. The signing sites' published capacities are their
// commitments to the template, and the part gives way to one part for each share. A share whose site
// rejects it is a part like any other: it asks another site, or is split in its turn.

// division is a part shared out.
type division struct {
	start  time.Time
	shares []share
}

type share struct {
	candidate
	spec *model.Spec
}

func splittable(spec *model.Spec) bool {
	return spec.Split != "" && spec.Hold && spec.Window.Timed() && spec.Request.Tasks > 1
}

func withTasks(spec *model.Spec, tasks int) *model.Spec {
	narrow := *spec
	narrow.Request.Tasks = tasks
	return &narrow
}

// circle names the sites that may share a part among themselves, or reports that the site is in no such circle.
func (s *site) circle(split model.Split) (string, bool) {
	signs := s.free != nil && s.desc != nil // a listing may come first
	if split == model.SplitAnywhere {
		return "", signs
	}
	return s.Group, signs && s.Group != ""
}

// couldShare reports whether the signing sites are large enough for a part together, if it were split so.
func (b *Broker) couldShare(j *job, split model.Split) bool {
	spec, roster := j.Spec, b.roster(j.Owner, j.Spec)
	task, answer := withTasks(spec, 1), roster.lookup(spec)
	cores, tasks := task.Request.TotalCores(), map[string]int{}
	for _, i := range slices.Concat(answer.Enough, answer.Smaller) {
		s := roster.sites[i]
		circle, ok := s.circle(split)
		if ok && roster.bars(i, spec) == "" && slices.ContainsFunc(s.match(task), func(m match.Match) bool { return m.Misfit == "" }) {
			if tasks[circle] += s.free.Cores / cores; tasks[circle] >= spec.Request.Tasks {
				return true
			}
		}
	}
	return false
}

// sharers returns the signing sites that could take a share of a part. It surveys, so it goes before the
// part's own survey.
func (b *Broker) sharers(j *job) (p panel) {
	if !splittable(j.Spec) || j.grant != nil || j.secured() || !b.couldShare(j, j.Spec.Split) {
		return p
	}
	probe := &job{Job: model.Job{Owner: j.Owner, Spec: withTasks(j.Spec, 1)}}
	b.survey(probe, model.Planned)
	return b.convene(probe, j.slot)
}

// keepHope keeps a part from being given up as too large for the sites that could share it.
func (b *Broker) keepHope(sharers *panel) {
	for i := range b.verdicts {
		v := &b.verdicts[i]
		if v.Decision == model.Rejected && slices.ContainsFunc(sharers.queues, func(c candidate) bool { return c.site.Name == v.Site }) {
			v.Decision, v.Detail = model.Deferred, v.Detail+", and may take a share"
		}
	}
}

// divide shares a part out among the sites that have not rejected it, within the one circle that can start first.
func (b *Broker) divide(j *job, p *panel) (best division) {
	spec := j.Spec
	task := withTasks(spec, 1).Request.TotalCores()
	var circles []string
	for i := range p.queues {
		if circle, ok := p.queues[i].site.circle(spec.Split); ok && !slices.Contains(circles, circle) {
			circles = append(circles, circle)
		}
	}
	for _, circle := range circles {
		var members panel
		for i, c := range p.queues {
			rejected := slices.Contains(j.Part.Asked, c.site.Name) && b.now.Sub(j.Part.AskedAt) < roundRest
			if in, ok := c.site.circle(spec.Split); ok && in == circle && !rejected {
				members.providers, members.queues = append(members.providers, p.providers[i]), append(members.queues, c)
			}
		}
		start, shares := agreement.Divide(b.termsOf(spec, spec.Request.TotalCores()), task, members.providers, spec.Prefer)
		if len(shares) < 2 || best.shares != nil && !start.Before(best.start) {
			continue
		}
		d := division{start: start}
		for _, s := range shares {
			part := withTasks(spec, s.Cores/task)
			if part.Window = (model.Window{Earliest: start, Latest: start}); circle != "" && len(spec.Sites) == 0 {
				part.Sites = []string{circle}
			}
			d.shares = append(d.shares, share{members.queues[s.Provider], part})
		}
		if a := b.budget(j); a == nil || a.Bears(model.Spending{Cost: d.cost()}) {
			best = d
		}
	}
	if w := spec.Window; best.shares != nil && !w.Fixed() && best.start.Before(b.now.Add(splitLead)) && b.now.Add(splitLead).Before(w.Latest) {
		// Parts begin together, and so need time to be signed first.
		w.Earliest = b.now.Add(splitLead)
		later := *j
		later.Spec = new(*spec)
		later.Spec.Window = w
		return b.divide(&later, p)
	}
	return best
}

// splitLead is how soon a slot with slack begins if it has to be split.
const splitLead = 20 * time.Second

func (d *division) cost() (sum model.Amount) {
	for _, s := range d.shares {
		sum = sum.Plus(s.cost(s.spec))
	}
	return sum
}

// split replaces a part with its shares. The first takes its place, so that the other parts keep their numbers.
func (b *Broker) split(j *job, d division) {
	s := j.slot
	if len(s.parts) == 1 {
		s.Promise.Unsplit = j.Spec.Window
	}
	var told []string
	for i, share := range d.shares {
		part := b.newJob(s, j.Owner, share.spec)
		if part.Part.Provider = share.site.Name; i == 0 {
			s.parts[slices.Index(s.parts, j)] = part
		} else {
			s.parts = append(s.parts, part)
		}
		part.Part.Asked, part.Part.AskedAt = j.Part.Asked, j.Part.AskedAt
		told = append(told, fmt.Sprintf("%d at %s", share.spec.Request.TotalCores(), share.site.Name))
	}
	s.Jobs, s.Start, s.End = idsOf(s.parts), d.start, d.shares[0].spec.End()
	b.saveSlot(s)
	b.note(j, model.EventSplit, 0, fmt.Sprintf("no one site can sign for %s, so they are shared out: %s", model.Count(j.Spec.Request.TotalCores(), "core"), strings.Join(told, ", ")))
	j.Reason = "it was split"
	b.closeBids(j, nil, j.Reason)
	b.cancel(j)
}

// whole returns the specs of the slot's parts as they were before any split.
func (s *slot) whole() []*model.Spec {
	if len(s.parts) == 1 || s.parts[0].Spec.Split == "" {
		return specsOf(s.parts)
	}
	spec := withTasks(s.parts[0].Spec, 0)
	for _, j := range s.parts {
		spec.Request.Tasks += j.Spec.Request.Tasks
	}
	spec.Window = cmp.Or(s.Promise.Unsplit, spec.Window)
	return []*model.Spec{spec}
}
