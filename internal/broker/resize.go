package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pool"
)

// claim is a job's call on a pool: the tasks that it has yet to start, and how many it could run at once.
type claim struct {
	job          *job
	tasks, lanes int
}

// claims returns what a pool's arrays and some waiting jobs could use. Those behind them are taken to be
// like the last.
func (b *Broker) claims(s *slot, waiting []*job, behind int) (claims []claim) {
	for _, j := range s.arrays {
		if j.State == model.JobCancelling || j.Tally.Apart || j.blocked() || j.Spec.Window.Earliest.After(b.now) {
			continue
		}
		c := claim{job: j, tasks: j.Tally.Waiting()}
		for _, child := range j.children {
			if g := child.grant; g != nil && g.holder.site.inReach() {
				c.tasks += g.unstarted()
			}
		}
		if c.lanes = min(c.tasks+j.Tally.Running, cmp.Or(j.Spec.Array.Throttle, model.MaxTasks)); c.tasks > 0 {
			claims = append(claims, c)
		}
	}
	for _, j := range waiting {
		if i := slices.IndexFunc(claims, func(c claim) bool { return !c.job.isArray() && alike(c.job.Spec, j.Spec) }); i >= 0 {
			claims[i].tasks++
			claims[i].lanes++
		} else {
			claims = append(claims, claim{j, 1, 1})
		}
	}
	if len(waiting) > 0 {
		claims[len(claims)-1].tasks += behind
		claims[len(claims)-1].lanes += behind
	}
	return claims
}

func alike(x, y *model.Spec) bool {
	return x.Request == y.Request && slices.Equal(x.Sites, y.Sites) && slices.Equal(x.Needs, y.Needs) && match.Category(x) == match.Category(y) &&
		x.Project == y.Project && x.Credential == y.Credential
}

// resize asks for the pilots that the claims lack, and gives back those that none of them wants.
func (b *Broker) resize(s *slot, claims []claim) {
	serves := func(part *job, c claim) bool {
		return part.State != model.JobCancelling && b.guestMisfit(c.job, part, part.host()) == ""
	}

	// The pilots that are up go to the oldest claims. What is left of each claim is its backlog.
	left := map[*job]int{} // cores
	for _, part := range s.parts {
		if host := part.hosting; host != nil && part.State == model.JobRunning {
			left[part] = host.demand.Cores
		}
	}
	wanted := map[*job]bool{}
	for _, c := range claims {
		j, cores := c.job, c.job.Spec.Request.TotalCores()
		backlog := pool.Backlog{Task: j.Spec.Request, Tasks: c.tasks, Lanes: c.lanes}
		if j.isArray() {
			backlog.Mean = j.Tally.Mean()
		}
		for _, part := range s.parts {
			if left[part] > 0 && serves(part, c) && j.isArray() {
				lanes := min(left[part]/cores, backlog.Lanes)
				left[part], backlog.Lanes, backlog.Held = left[part]-lanes*cores, backlog.Lanes-lanes, backlog.Held+lanes
				wanted[part] = wanted[part] || lanes > 0
			}
		}
		for _, part := range s.parts {
			if part.State == model.JobPending && backlog.Lanes > 0 && serves(part, c) {
				wanted[part] = true
			}
		}
		if backlog.Grows() && !s.over() {
			b.grow(s, j, &backlog, wanted)
		}
	}
	b.shrink(s, wanted, len(claims) == 0)
}

func (b *Broker) shrink(s *slot, wanted map[*job]bool, quiet bool) {
	for _, part := range s.parts {
		host := part.hosting
		if host != nil && host.guestCores > 0 {
			part.idleSince = time.Time{}
			continue
		}
		part.idleSince = cmp.Or(part.idleSince, b.now)
		// A pilot that is up stays a while for the next job of a named pool, or for tasks that may be shared yet.
		// Where a pilot can be had at once, staying would only hold up the owner's other jobs.
		lingers := part.State == model.JobRunning && host != nil && (wanted[part] || !s.Private() && quiet && !host.site.endless())
		if lingers && !b.reached(s, part.idleSince.Add(host.site.MaxIdle)) || part.State == model.JobPending && wanted[part] {
			continue
		}
		b.cancel(part)
	}
}

// grow asks the sites that should start a job soonest for one more pilot each, unless they have one queued.
// A job that no site is left for fails.
func (b *Broker) grow(s *slot, j *job, backlog *pool.Backlog, wanted map[*job]bool) {
	queued, held := map[string]bool{}, map[string]int{}
	racing := 0
	for _, part := range s.parts {
		name := part.Spec.Sites[0]
		if part.State == model.JobPending && wanted[part] {
			if queued[name] = true; b.siteFor(j, name).state == model.SiteUp {
				racing++
			}
		} else if part.State == model.JobRunning && b.guestMisfit(j, part, part.host()) == "" {
			held[name] += part.Spec.Request.TotalCores()
		}
	}

	probe := &job{Job: model.Job{Owner: j.Owner, Spec: j.Spec}, slot: s}
	if b.survey(probe, model.Race); j.Spec.Prefer == model.Cheapest {
		b.keepCheapest(probe)
	}
	if j.isArray() && b.goesApart(j) {
		return
	}
	for i := range b.verdicts {
		v := &b.verdicts[i]
		switch why, spurned := s.spurns(j, v.Site); {
		case spurned:
			v.Decision, v.Detail = model.Rejected, why
		case v.Decision == model.Deferred:
			b.siteFor(j, v.Site).tellPool(b, s)
		case v.Decision == model.Spare && (queued[v.Site] || held[v.Site] > 0):
			v.Decision, v.Detail = model.Chosen, ""
		}
	}
	if b.keepVerdicts(j); !hopeful(b.verdicts) {
		if j.unaffordable = probe.unaffordable; !j.unaffordable || len(queued)+len(held) == 0 { // or the pilots that it has may yet do
			b.strand(j)
		}
		return
	}

	b.candidates = slices.DeleteFunc(b.candidates, func(c candidate) bool {
		return queued[c.site.Name] || b.verdicts[c.verdict].Decision == model.Rejected || !b.reached(s, s.records[c.site.Name].restUntil)
	})
	if len(b.candidates) == 0 || racing >= b.planner.MaxBids {
		return
	}
	task := demandOf(j.Owner, &j.Spec.Request)
	for b.picture(model.Race, task); len(b.candidates) > 0 && racing < b.planner.MaxBids; {
		i := b.planner.Choose(model.Race, b.options, task.Cores)
		if c := &b.candidates[i]; !queued[c.site.Name] {
			if spec := b.holderFor(j, c, backlog, b.options[i].Free, held[c.site.Name]); spec != nil {
				part := b.newJob(s, j.Owner, spec)
				s.parts, wanted[part], queued[c.site.Name] = append(s.parts, part), true, true
				racing++
			}
		}
		b.candidates, b.options = slices.Delete(b.candidates, i, i+1), slices.Delete(b.options, i, i+1)
	}
}

// strand gives up what a job has yet to start, since every verdict is against it.
func (b *Broker) strand(j *job) {
	b.noteExhausted(j)
	if why := (&model.NoQueueError{Verdicts: b.verdicts}).Error(); j.isArray() {
		b.dropPending(j, &j.Tally.Cancelled, why)
	} else {
		b.abandon(j, why)
	}
}

// goesApart rules out the queues whose time limit an array's tasks take up. If that leaves none, no pilot
// could run two tasks in a row anyway, so each gets one of its own.
func (b *Broker) goesApart(j *job) bool {
	tight := 0
	for i := range b.candidates {
		if c := &b.candidates[i]; !pool.Outlasts(c.partition(), j.needs()) {
			b.verdicts[c.verdict].Decision, b.verdicts[c.verdict].Detail = model.Rejected, "its time limit leaves a pilot no time to start a task"
			tight++
		}
	}
	connecting := slices.ContainsFunc(b.verdicts, func(v model.Verdict) bool {
		return v.Decision == model.Deferred && b.siteFor(j, v.Site).state == model.SiteUntried
	})
	if tight == 0 || tight < len(b.candidates) || connecting || len(j.slot.parts) > 0 && j.slot.Private() {
		return false
	}
	j.Tally.Apart = true
	b.saveJob(j)
	b.agenda.touch(j)
	return true
}

// spurns reports whether a site is to be asked for no more pilots for a job, and why.
func (s *slot) spurns(j *job, site string) (why string, spurned bool) {
	if r := s.records[site]; r.refused != "" && j.SubmittedAt.Before(r.restUntil) { // a later job may ask otherwise
		return r.refused, true
	}
	hosts := 0
	for _, strike := range j.Part.Strikes {
		if strike.Site == site && strike.Barred {
			why, hosts = strike.Detail, hosts+1
		}
	}
	return why, hosts >= maxRunnerStrikes
}

// holderFor returns the holder that a backlog should have next at a queue, or nil.
func (b *Broker) holderFor(j *job, c *candidate, backlog *pool.Backlog, free, held int) *model.Spec {
	s := c.site
	q := pool.Queue{Partition: *c.partition(), Free: free, Held: held, Endless: s.endless() && len(b.accounts(j, s)) == 0}
	if s.desc.OneNodeSlots {
		q.MaxNodes = 1
	}
	smaller := *backlog
	if !j.slot.Private() { // jobs that trickle in must not cost a submission each
		smaller.Lanes = max(smaller.Lanes, held/j.Spec.Request.TotalCores())
	}
	smaller.Lanes = min(smaller.Lanes, b.coresLeft(j)/j.Spec.Request.TotalCores())
	for smaller.Lanes > 0 {
		request, ok := pool.Size(&smaller, &q)
		if !ok {
			break
		}
		spec := j.Spec.Holder()
		spec.Request, spec.Sites, spec.Policy, spec.Window = request, []string{s.Name}, model.Earliest, model.Window{}
		if !j.slot.Private() {
			spec.Name, spec.Check, spec.Chdir, spec.Image = j.slot.Name, "", "", ""
		}
		affordable := b.affordable(j, s, s.meter(spec, c.match.Target.Queue))
		if affordable < model.MaxDuration {
			spec.Request.Time = min(spec.Request.Time, affordable)
		}
		// The sizing goes by the best nodes, which the task's features may rule out.
		if affordable >= j.Spec.Limit()+pool.Margin && slices.ContainsFunc(s.match(spec), func(m match.Match) bool { return m.Misfit == "" }) {
			return spec
		}
		smaller.Lanes = min(smaller.Lanes, request.Tasks) / 2
	}
	return nil
}

// tellPool has a pool think again when the site can take more.
func (s *site) tellPool(b *Broker, pool *slot) {
	if !slices.Contains(s.pools, pool) {
		s.pools = append(s.pools, pool)
		b.agenda.touch(s)
	}
}
