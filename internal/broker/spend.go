package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pool"
)

// A budget and an allowance are hard limits: a bid is made only if the worst that it and the others can
// come to is within them. Pilots keep to their time limits by themselves, so that holds with no broker.

// account is a slot's budget, the allowance of a site or a group, or the quota on a party's spending.
type account struct {
	ledger.Account
	name    string // as messages have it
	slot    *slot  // whose budget it is, if it is one
	open    []*bid // those that have yet to be charged to it
	waiting []*job // for those to be
	warned  bool
}

func (a *account) String() string { return a.name }

// openAllowances gives the sites their accounts. The sites of a group share one.
func (b *Broker) openAllowances(spent map[string]model.Spending) {
	shared := map[string]*account{}
	for _, s := range b.ranked {
		if s.Allowance == nil {
			continue
		}
		name := cmp.Or(s.Group, s.Name)
		if shared[name] == nil {
			shared[name] = &account{Account: ledger.Account{Limit: *s.Allowance}, name: "the site's allowance"}
		}
		if s.allowance = shared[name]; s.Seat == (model.Seat{}) {
			s.allowance.Spent = s.allowance.Spent.Plus(spent[s.Name])
		}
	}
}

// budget returns the account that a job's bids are paid from, if it has a budget.
func (b *Broker) budget(j *job) *account {
	s := j.slot
	if j.Spec.Budget == nil {
		return nil
	}
	if parent := b.jobs[j.Spec.Parent]; parent != nil {
		s = parent.slot
	} else if s == nil { // it is only being quoted
		s = &slot{}
	}
	if s.budget == nil {
		s.budget = &account{Account: ledger.Account{Limit: model.Allowance{Cost: j.Spec.Budget}, Spent: model.Spending{Cost: s.Spent}}, name: "the budget", slot: s}
	}
	return s.budget
}

func (b *Broker) accounts(j *job, s *site) (accounts []*account) {
	for _, a := range []*account{b.budget(j), s.allowance} {
		if a != nil {
			accounts = append(accounts, a)
		}
	}
	for _, p := range b.partiesOf(j) {
		if p.account != nil {
			accounts = append(accounts, p.account)
		}
	}
	return accounts
}

// meter returns how a job would be charged for in a queue.
func (s *site) meter(spec *model.Spec, queue model.Queue) model.Meter {
	m := model.Meter{
		Price: s.Price, Cores: s.request(demandOf("", &spec.Request), queue.Partition).Cores, GPUs: spec.Request.TotalGPUs(),
		Most: spec.At(s.Speed).Limit(),
	}
	if len(s.Prices) > 0 {
		// The settings may leave out the default partition, and a script may add an account.
		for _, q := range []model.Queue{{Account: queue.Account, QOS: queue.QOS}, {Partition: queue.Partition}, queue} {
			if price, own := s.Prices[q.String()]; own && (q.Partition != "" || queue.Partition == s.desc.DefaultPartition()) {
				m.Price = price
			}
		}
	}
	p := s.partition(queue.Partition)
	if m.Most > 0 {
		m.Most += s.overhead()
	} else if p != nil {
		m.Most = p.MaxTime
	}
	if s.leases() && p != nil { // the whole machine is paid for
		m.Cores, m.GPUs = p.Shapes[0].Cores, p.Shapes[0].GPUsOf("")
	}
	return m
}

// cost returns what a job is expected to cost in a queue, if it takes all of its time.
func (s *site) cost(spec *model.Spec, queue model.Queue) model.Amount {
	run := spec.Run(s.Speed)
	if run == 0 {
		run = time.Duration(float64(assumedTime) / cmp.Or(s.Speed, 1))
	}
	return s.meter(spec, queue).For(run + s.overhead()).Cost
}

func (c *candidate) cost(spec *model.Spec) model.Amount {
	return c.site.cost(spec, c.match.Target.Queue)
}

// keepCheapest leaves the candidates that cost no more than any other, or than the bids that are out.
func (b *Broker) keepCheapest(j *job) {
	least := model.MaxAmount
	for i := range b.candidates {
		least = min(least, b.candidates[i].cost(j.Spec))
	}
	for _, d := range j.bids {
		if d.live() && d.site.state == model.SiteUp {
			least = min(least, d.site.cost(j.Spec, d.Target.Queue))
		}
	}
	b.passOver("it fits, but another costs less", func(c *candidate) bool { return c.cost(j.Spec) > least })
}

func stakeAt(s *site, job model.JobID, spec *model.Spec, m model.Meter) ledger.Stake {
	early := max(m.Most-spec.At(s.Speed).Limit(), 0)
	return ledger.Stake{Job: job, Meter: m, Idle: early + cmp.Or(s.MaxIdle, m.Most)}
}

// stakes returns the bids that have yet to be charged, except some.
func (a *account) stakes(except func(*bid) bool) (stakes []ledger.Stake) {
	for _, d := range a.open {
		if (d.live() || d.Submitted) && (except == nil || !except(d)) {
			stake := stakeAt(d.site, d.Job, d.job.Spec, d.Meter)
			if d.Won { // it is paid for in full, even if another wins a retry
				stake.Idle = d.Meter.Most
			}
			stakes = append(stakes, stake)
		}
	}
	return stakes
}

// races reports whether a bid is the job's, and has not won.
func (j *job) races(d *bid) bool { return d.job == j && !d.Won }

// bears reports whether the account can bear more bids, beside those that are out.
func (a *account) bears(more ...ledger.Stake) bool {
	return a.Bears(ledger.Exposure(append(a.stakes(nil), more...)))
}

// afford decides whether the job can pay for a bid in a queue: never, not while others are out, or now.
func (b *Broker) afford(j *job, s *site, queue model.Queue) (model.Decision, string) {
	if slices.ContainsFunc(b.partiesOf(j), (*party).limited) {
		if decision, why := b.withinQuotas(j, s.meter(j.Spec, queue).Cores); why != "" {
			return decision, why
		}
	}
	for _, a := range b.accounts(j, s) {
		m := s.meter(j.Spec, queue)
		if j.slot != nil && j.slot.Elastic && !j.Spec.Hold { // it asks on behalf of the smallest pilot that could run it
			m.Most = j.Spec.Limit() + pool.Margin + s.overhead()
		}
		switch worst := m.For(cmp.Or(m.Most, model.MaxDuration)); {
		case m.Most == 0 && !a.Bears(worst):
			return model.Rejected, fmt.Sprintf("%s can't cover a job with no time limit: give it a --time", a)
		case !a.Bears(worst):
			return model.Rejected, fmt.Sprintf("is over %s: it %s", a, a.Shortfall(worst))
		case worst != model.Spending{} && !a.bears(stakeAt(s, j.ID, j.Spec, m)):
			if j.ID != 0 && !slices.Contains(a.waiting, j) {
				a.waiting = append(a.waiting, j)
			}
			return model.Deferred, fmt.Sprintf("%s is pledged to bids that are out", a)
		}
	}
	return model.Spare, ""
}

// affordable returns the longest allocation that the job can pay for there.
func (b *Broker) affordable(j *job, s *site, m model.Meter) time.Duration {
	longest := model.MaxDuration
	for _, a := range b.accounts(j, s) {
		if lasts := a.Lasts(m, ledger.Exposure(a.stakes(j.races))); lasts < longest {
			longest = lasts - s.overhead()
		}
	}
	return longest
}

// charge writes an ended bid into the ledger, once the bids of its guests have ended too.
func (b *Broker) charge(d *bid) {
	if d.Charged || d.guestCores > 0 {
		return
	}
	d.Charged = true
	b.saveBid(d)
	c := ledger.Charge(&d.Bid, d.job.Spec.Hold, d.EndedAt)
	if (len(d.Lives) > 0 || d.Leased && d.Place.Folder != "") && !d.Hosted() {
		c.Project = d.job.Spec.Project
		b.out.Changed.Charges = append(b.out.Changed.Charges, c)
		b.user(d.Owner).addUse(b.now, c.Used.Plus(c.Idle))
	}
	for _, a := range d.accounts {
		a.open = slices.DeleteFunc(a.open, func(o *bid) bool { return o == d })
		if !c.At.Before(a.Limit.Since) {
			a.Spent = a.Spent.Plus(model.Spending{Usage: c.Used.Plus(c.Idle), Cost: c.Cost})
		}
		if a.slot != nil && c.Cost > 0 {
			a.slot.Spent = a.Spent.Cost
			b.saveSlot(a.slot)
		}
		for _, j := range a.waiting {
			j.replan = true
			b.agenda.touch(j)
		}
		a.waiting = nil
	}
}

// serve adds to what a guest's host has been used for. A runner's tasks are added as they end.
func (b *Broker) serve(d *bid, busy time.Duration) {
	if host := b.bids[d.Host.Bid]; host != nil && !host.Charged {
		r := &d.job.Spec.Request
		host.Served = host.Served.Plus(model.UsageOf(r.TotalCores(), r.TotalGPUs(), busy))
		b.saveBid(host)
	}
}

// watchSpending stops a job that has been requeued once it has used up an account. Only such a job can:
// the first life of each bid was paid for in advance.
func (b *Broker) watchSpending(d *bid) {
	j := d.job
	if len(d.Lives) < 2 || !d.holdsCores() {
		return
	}
	for _, a := range d.accounts {
		lasts := a.Lasts(d.Meter, ledger.Exposure(a.stakes(func(o *bid) bool { return o == d || j.races(o) })))
		if lasts == model.MaxDuration || j.State == model.JobCancelling {
			continue
		}
		held, _ := ledger.Times(&d.Bid, b.now)
		left := lasts - held
		if rest := d.Meter.Most - b.now.Sub(d.Lives[len(d.Lives)-1].UpAt); left < rest && !a.warned {
			a.warned = true
			b.warn(j, model.OverBudget, fmt.Sprintf("after its requeue, %s lasts only %s more", a, model.FormatDuration(max(left, 0).Round(time.Second))))
		}
		if b.reached(j, b.now.Add(left)) {
			j.Reason = a.String() + " is used up"
			b.violate(j, nil, model.Violation{Breach: model.OverBudget, Fault: model.PartyUser, Detail: j.Reason, Action: "the job is stopped"})
			b.cancel(j)
		}
	}
}

// noteExhausted tells of a job that can go no further because what it has spent leaves too little.
func (b *Broker) noteExhausted(j *job) {
	if a := b.budget(j); a != nil && a.Spent.Cost > 0 && j.unaffordable {
		detail := fmt.Sprintf("%s of the budget of %s is spent, and the rest pays for no further bid", a.Spent.Cost, *a.Limit.Cost)
		b.violate(j, nil, model.Violation{Breach: model.OverBudget, Fault: model.PartyUser, Detail: detail, Action: "no more bids are made"})
	}
}

// Accruing returns what the bids that have yet to be charged have held so far, in order of id.
func (b *Broker) Accruing(now time.Time) (charges []model.Charge) {
	served := map[model.BidID]model.Usage{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(b.bids))) { // guests before their hosts
		switch d := b.bids[id]; {
		case d.Charged || len(d.Lives) == 0:
		case !d.Hosted():
			bid := d.Bid
			bid.Served = bid.Served.Plus(served[id])
			charges = append(charges, ledger.Charge(&bid, d.job.Spec.Hold, cmp.Or(d.EndedAt, now)))
		case !d.job.isRunner():
			_, busy := ledger.Times(&d.Bid, now)
			r := &d.job.Spec.Request
			served[d.Host.Bid] = served[d.Host.Bid].Plus(model.UsageOf(r.TotalCores(), r.TotalGPUs(), busy))
		}
	}
	slices.Reverse(charges)
	return charges
}
