package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

// A job with an open window waits in the broker until its user's and its project's quotas have room. A timed
// slot can't wait, so it takes its room when it is booked, for all of its window.

// party is a user or a project.
type party struct {
	model.Quota
	agendaEntry
	name    string // as messages have it
	account *account

	open   map[*job]int // the cores of its jobs with an open window that have bids
	cores  int          // their sum
	booked []*slot      // its timed slots that are not final, if it has limits

	waiting line
	pools   []*slot // that would grow

	use   float64 // the core-seconds that it has been charged, fading since useAt
	useAt time.Time
}

type partyKey struct {
	project bool
	name    string
}

// openQuotas takes in the quotas, and what has been spent of them.
func (b *Broker) openQuotas(quotas model.Quotas, state *State) {
	b.quotas, b.parties = quotas, map[partyKey]*party{}
	for project, spent := range map[bool]map[string]model.Spending{false: state.SpentByUser, true: state.SpentByProject} {
		for name, sum := range spent {
			if a := b.party(partyKey{project, name}).account; a != nil {
				a.Spent = sum
			}
		}
	}
	for _, c := range state.Use {
		b.user(c.Owner).addUse(c.At, c.Used.Plus(c.Idle))
	}
}

func (b *Broker) party(key partyKey) *party {
	p := b.parties[key]
	if p != nil {
		return p
	}
	quotas, name := b.quotas.Users, "your quota"
	if key.project {
		quotas, name = b.quotas.Projects, "the quota of the project "+key.name
	}
	quota := model.QuotaOf(quotas, key.name)
	p = &party{Quota: quota, name: name, open: map[*job]int{}}
	if quota.Spend != nil {
		p.account = &account{Account: ledger.Account{Limit: *quota.Spend}, name: name}
	}
	b.parties[key] = p
	return p
}

func (b *Broker) user(name string) *party { return b.party(partyKey{name: name}) }

// partiesOf returns a job's user, and its project if it has one.
func (b *Broker) partiesOf(j *job) []*party {
	if j.parties == nil {
		if j.parties = []*party{b.user(j.Owner)}; j.Spec.Project != "" {
			j.parties = append(j.parties, b.party(partyKey{true, j.Spec.Project}))
		}
	}
	return j.parties
}

func (p *party) limited() bool { return p.Cores > 0 || p.Jobs > 0 }

// occupy brings what a job with an open window takes of its quotas into line with its bids. Those race, so
// only the widest counts.
func (b *Broker) occupy(j *job) {
	if j.Spec.Window.Timed() {
		return
	}
	cores := 0
	for _, d := range j.bids {
		if !d.Hosted() && !d.State.Final() {
			cores = max(cores, d.Meter.Cores)
		}
	}
	for _, p := range b.partiesOf(j) {
		had := p.open[j]
		if p.cores += cores - had; cores > 0 {
			p.open[j] = cores
		} else {
			delete(p.open, j)
		}
		if cores < had && p.limited() {
			b.agenda.touch(p)
		}
	}
}

// bookQuotas has a timed slot take its room, until it is final.
func (b *Broker) bookQuotas(s *slot, j *job) {
	for _, p := range b.partiesOf(j) {
		if p.limited() && !slices.Contains(p.booked, s) {
			p.booked = append(p.booked, s)
			s.parties = append(s.parties, p)
		}
	}
}

func (b *Broker) unbookQuotas(s *slot) {
	for _, p := range s.parties {
		p.booked = slices.DeleteFunc(p.booked, func(o *slot) bool { return o == s })
		b.agenda.touch(p)
	}
}

// room returns how many more cores and jobs the party may have throughout a time, beside all but one job.
func (p *party) room(except *job, now, from time.Time, length time.Duration) (cores, jobs int) {
	cores, jobs = cmp.Or(p.Cores, model.MaxCount), cmp.Or(p.Jobs, model.MaxCount)
	if len(p.booked) > 0 {
		byCores, byJobs := calendar.New(cores), calendar.New(jobs)
		for _, s := range p.booked {
			t := s.Promise.Terms
			b := calendar.Booking{ID: int64(s.ID), Start: t.Window.Earliest, Terms: model.Terms{Cores: t.Cores, Length: t.Finish().Sub(t.Window.Earliest)}}
			byCores.Put(b)
			b.Cores = 1
			byJobs.Put(b)
		}
		cores, jobs = byCores.Least(from, length), byJobs.Least(from, length)
	}
	for j, n := range p.open {
		begun := now // as a job that waits may at any time
		if j.State == model.JobRunning {
			begun = j.StartedAt
		}
		if limit := j.Spec.Limit(); j != except && (!from.After(now) || limit == 0 || begun.Add(limit).After(from)) {
			cores, jobs = cores-n, jobs-1
		}
	}
	return cores, jobs
}

// lacks says what the party has no room for, or returns "".
func (p *party) lacks(except *job, need int, now, from time.Time, length time.Duration) string {
	switch cores, jobs := p.room(except, now, from, length); {
	case jobs < 1:
		return fmt.Sprintf("%s of %s at once is taken", p.name, model.Count(p.Jobs, "job"))
	case cores < need:
		return fmt.Sprintf("%s of %s has %d left", p.name, model.Count(p.Cores, "core"), max(cores, 0))
	}
	return ""
}

// withinQuotas decides whether a job may bid for so many cores: never, not yet, or now.
func (b *Broker) withinQuotas(j *job, cores int) (model.Decision, string) {
	for _, p := range b.partiesOf(j) {
		switch {
		case p.Cores > 0 && cores > p.Cores:
			return model.Rejected, fmt.Sprintf("needs %d cores, and %s is %d", cores, p.name, p.Cores)
		case !p.limited() || j.Spec.Window.Timed() || p.open[j] >= cores:
			continue
		}
		if why := p.lacks(j, cores, b.now, b.now, cmp.Or(j.Spec.Limit(), model.MaxDuration)); why != "" {
			if j.ID != 0 && j.heldBy == nil {
				j.heldBy = p
				p.waiting.push(j)
			} else if s := j.slot; j.ID == 0 && s != nil && !slices.Contains(p.pools, s) {
				p.pools = append(p.pools, s)
			}
			return model.Deferred, why
		}
	}
	return model.Spare, ""
}

// quotaRefusal returns an error if a timed slot does not fit its quotas.
func (b *Broker) quotaRefusal(j *job, t model.Terms) error {
	for _, p := range b.partiesOf(j) {
		if !p.limited() {
			continue
		}
		if why := p.lacks(nil, t.Cores, b.now, t.Window.Earliest, t.Finish().Sub(t.Window.Earliest)); why != "" {
			return &model.NoQueueError{Verdicts: []model.Verdict{{Site: "at that time", Decision: model.Rejected, Detail: why}}, Slot: j.Spec.Hold}
		}
	}
	return nil
}

// coresLeft returns the widest pilot that a pool's job could have now.
func (b *Broker) coresLeft(j *job) int {
	left := model.MaxCount
	for _, p := range b.partiesOf(j) {
		if p.Cores > 0 {
			cores, _ := p.room(nil, b.now, b.now, time.Second)
			left = min(left, cores)
		}
	}
	return left
}

// advance places the jobs that wait for the quota, until one still has no room.
func (p *party) advance(b *Broker) {
	for _, pool := range p.pools {
		b.agenda.touch(pool)
	}
	p.pools = nil
	for j := p.waiting.first(b); j != nil; j = p.waiting.first(b) {
		if j.State == model.JobPending && !j.Doubtful && !j.acquired() {
			b.place(j) // it is still held, and so is not lined up again
			b.agenda.touch(j)
			if b.waitsFor(j, p) {
				return
			}
		}
		p.waiting.drop(j)
		j.heldBy, j.replan = nil, j.State == model.JobPending // another quota may hold it
	}
}

func (b *Broker) waitsFor(j *job, p *party) bool {
	cores := j.Spec.Request.TotalCores()
	return j.State == model.JobPending && p.open[j] == 0 && p.lacks(j, cores, b.now, b.now, cmp.Or(j.Spec.Limit(), model.MaxDuration)) != ""
}

// QuotaStatus is a user's or a project's quota, and what is taken of it now.
type QuotaStatus struct {
	model.Quota
	CoresInUse, JobsInUse int
	Spent                 model.Spending
}

// Quota returns that of a user, or of a project.
func (b *Broker) Quota(name string, project bool) QuotaStatus {
	p := b.party(partyKey{project, name})
	cores, jobs := p.room(nil, b.now, b.now, time.Second)
	status := QuotaStatus{Quota: p.Quota, CoresInUse: cmp.Or(p.Cores, model.MaxCount) - cores, JobsInUse: cmp.Or(p.Jobs, model.MaxCount) - jobs}
	if p.account != nil {
		status.Spent = p.account.Spent
	}
	return status
}
