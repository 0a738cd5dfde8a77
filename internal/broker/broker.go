package broker

import (
	"math/rand/v2"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// State is what a broker starts from.
type State struct {
	// Records holds the jobs that are not settled, with their slots, bids and grants, in order of id.
	model.Records
	Last model.LastIDs
	// Promises are those of the latest timed slots, oldest first.
	Promises []*model.Promise
	// Spent is what has been charged at each site that has an allowance, since that began.
	// SpentByUser and SpentByProject are the same for those whose quota limits their spending.
	Spent, SpentByUser, SpentByProject map[string]model.Spending
	// Use is what each user has been charged lately, for their fair shares.
	Use []model.Charge
	// Restored is set when the store is older than one that has been in use.
	Restored bool
}

// Settings is what a broker is told by its user.
type Settings struct {
	Sites    []model.Site // in order of preference, and after them their seats
	Quotas   model.Quotas
	Strategy model.Strategy
	// Forecasters holds what has been learnt of the sites, by name. The broker teaches them more, so
	// the caller may use them only between its inputs. A site that lacks one starts afresh.
	Forecasters map[string]*forecast.Site
}

// Output is what a broker wants stored and done. It is valid until the broker's next input.
type Output struct {
	Changed model.Records
	Last    model.LastIDs
	Effects []Effect
	Wake    time.Time // when to send Tick; zero for never
}

// Broker holds the jobs that are not settled, and what is known of the sites.
type Broker struct {
	now     time.Time
	rand    *rand.Rand
	last    model.LastIDs
	planner plan.Planner
	record  plan.Record
	wokeAt  time.Time // since when it has been running without a break

	jobs        map[model.JobID]*job
	awaiting    map[model.JobID]*job   // those that may be waiting for their input
	slots       map[model.SlotID]*slot // those that are not final
	pools       map[poolName]*slot     // those of them that are pools with names
	dependents  map[model.JobID][]*job // by the job that they wait for
	bids        map[model.BidID]*bid
	tags        map[string]*bid
	sites       map[string]*site
	ranked      []*site // those in the settings, in order of preference
	rosters     map[model.Seat]*roster
	quotas      model.Quotas
	parties     map[partyKey]*party
	reliability map[string]match.Reliability // by the name of the site

	agenda agenda
	out    Output
	taken  bool // out has been handed over
	batch  int  // counts outputs, so that a record can tell whether it is in the current one

	// Memory that each placement uses anew.
	verdicts   []model.Verdict
	candidates []candidate
	leases     []candidate
	options    []plan.Option
	merits     []float64
	listing    forecast.Listing
}

// New returns a broker that carries on from state. Its randomness goes into tags too, so it must
// differ from one start to the next.
func New(now time.Time, state State, settings Settings, random *rand.Rand) *Broker {
	b := &Broker{
		now: now, wokeAt: now, rand: random, last: state.Last, batch: 1,
		planner:    plan.Planner{Strategy: settings.Strategy, Rand: random},
		jobs:       map[model.JobID]*job{},
		awaiting:   map[model.JobID]*job{},
		slots:      map[model.SlotID]*slot{},
		pools:      map[poolName]*slot{},
		dependents: map[model.JobID][]*job{},
		bids:       map[model.BidID]*bid{},
		tags:       map[string]*bid{},
		sites:      map[string]*site{},
		rosters:    map[model.Seat]*roster{},
	}
	for _, configured := range settings.Sites {
		s := b.seat(configured.Name, configured.Seat)
		s.waits = settings.Forecasters[s.Name]
		if s.Site = configured; !s.Retired {
			b.ranked = append(b.ranked, s)
		}
	}
	b.recall(state.Trials)
	b.openAllowances(state.Spent)
	b.openQuotas(settings.Quotas, &state)
	b.restore(state)
	b.settle()
	return b
}

// Step takes in one event.
func (b *Broker) Step(now time.Time, ev Event) {
	b.begin(now)
	ev.apply(b)
	b.settle()
}

// Output hands over what the inputs since the last call have produced.
func (b *Broker) Output() *Output {
	b.begin(b.now)
	b.taken = true
	b.out.Last = b.last
	b.out.Wake = b.agenda.next()
	return &b.out
}

func (b *Broker) begin(now time.Time) {
	if wake := b.out.Wake; b.taken && now.After(wake) && !wake.IsZero() && now.Sub(wake) > time.Minute { // as on a laptop that was closed
		b.wokeAt = now
	}
	b.now = now
	if b.taken {
		b.taken = false
		b.batch++
		b.out.Changed.Reset()
		b.out.Effects = b.out.Effects[:0]
	}
}

// settle looks at everything that was touched or is due, until nothing more follows.
func (b *Broker) settle() {
	for s := b.agenda.pop(b.now); s != nil; s = b.agenda.pop(b.now) {
		s.advance(b)
	}
}

func (b *Broker) emit(e Effect) { b.out.Effects = append(b.out.Effects, e) }

// save puts a record into the output, once. saved is the batch that it was last put in.
func save[R model.Job | model.Slot | model.Bid | model.Grant](b *Broker, list *[]*R, record *R, saved *int) {
	if *saved != b.batch {
		*saved = b.batch
		*list = append(*list, record)
	}
}

func (b *Broker) saveJob(j *job)     { save(b, &b.out.Changed.Jobs, &j.Job, &j.saved) }
func (b *Broker) saveSlot(s *slot)   { save(b, &b.out.Changed.Slots, &s.Slot, &s.saved) }
func (b *Broker) saveGrant(g *grant) { save(b, &b.out.Changed.Grants, &g.Grant, &g.saved) }

func (b *Broker) saveBid(d *bid) {
	d.copy = nil
	save(b, &b.out.Changed.Bids, &d.Bid, &d.saved)
}

// note adds a line to a job's history.
func (b *Broker) note(j *job, kind model.EventKind, bid model.BidID, detail string) {
	e := model.Event{At: b.now, Job: j.ID, Owner: j.Owner, Kind: kind, Bid: bid, Detail: detail, Of: &j.Job}
	if d := b.bids[bid]; d != nil {
		e.Site = d.Site
	}
	if j.slot != nil {
		e.In = &j.slot.Slot
	}
	if j.Spec.Hold {
		e.Holds = j.Slot
	}
	b.out.Changed.Events = append(b.out.Changed.Events, e)
}
