package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/compose"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// This file takes jobs and bookings in.

const (
	// admitPatience is how long an order that no known queue fits waits for the other sites to answer.
	// After that it is taken, and fails later if none fits.
	admitPatience = 20 * time.Second
	// reservePatience is how long an answer waits to be able to say that a slot is reserved, and
	// confirmPatience how long for a reservation without which it is refused. That is asked for only
	// once the inputs are at the site, which may take them at slowCopy bytes a second.
	reservePatience = 10 * time.Second
	confirmPatience = time.Minute
	slowCopy        = model.MiB
)

// request is an order, with who gave it and how.
type request struct {
	model.Order
	owner   string
	in      client.JobSpec // of an accepted quote, only the key
	notices []string
}

// placed is what an order became.
type placed struct {
	job   model.JobID // 0 for a booking
	slots []model.SlotID
}

// Submit takes a job in, durably.
func (d *Daemon) Submit(ctx context.Context, owner string, in client.JobSpec) (client.Submission, error) {
	b, err := d.take(ctx, owner, in, true)
	if err != nil {
		return client.Submission{}, err
	}
	sub := client.Submission{ID: *b.Job, Notices: b.Notices}
	if len(b.Slots) > 0 {
		sub.Slot = &b.Slots[0]
	}
	return sub, nil
}

// Book books slots, durably: all of them or none.
func (d *Daemon) Book(ctx context.Context, owner string, in client.JobSpec) (client.Booking, error) {
	return d.take(ctx, owner, in, false)
}

func (d *Daemon) take(ctx context.Context, owner string, in client.JobSpec, job bool) (client.Booking, error) {
	r, err := d.read(ctx, owner, in, job)
	undo := func() {}
	if err == nil && in.Lines != "" {
		undo, err = d.claimLines(r.Job.Array, in.Lines)
	}
	if err == nil {
		b, err := d.place(ctx, r)
		_, invalid := errors.AsType[*model.InvalidError](err)
		if _, unfit := errors.AsType[*model.NoQueueError](err); invalid || unfit {
			undo()
		}
		return b, err
	}
	// A request that is repeated may have turned bad since it was taken: its time may have come.
	if p, _ := d.placedBefore(ctx, owner, in.Key, job); p.slots != nil {
		return d.answer(ctx, &request{owner: owner, in: in}, p)
	}
	return client.Booking{}, err
}

// read returns the order for a job or for a booking. If that has a set time, the listings are fresh.
func (d *Daemon) read(ctx context.Context, owner string, in client.JobSpec, job bool) (*request, error) {
	settings, err := d.reload(ctx)
	if err != nil {
		return nil, err
	}
	r := &request{owner: owner, in: in}
	if job {
		if r.Job, r.notices, err = d.readJob(owner, in, settings); err != nil {
			return nil, err
		}
		size, err := d.depot.Check(ctx, owner, r.Job)
		if err != nil {
			return nil, err
		}
		if r.Job.Window.Timed() {
			r.Job.InputBytes += size
		}
		if r.Job.Slot != 0 {
			return r, d.findPart(ctx, r)
		}
		if r.Job.Window.Timed() {
			err = d.listFor(ctx, owner, r.Job)
		}
		return r, err
	}

	booking, err := d.readBooking(owner, in, settings)
	if err != nil {
		return nil, err
	}
	if err := d.listFor(ctx, owner, booking.Base); err != nil {
		return nil, err
	}
	var sites []compose.Site
	err = d.do(ctx, func(t *term, _ time.Time) error {
		for _, s := range t.SitesFor(owner, in.Credential) {
			if s.Denied == "" {
				sites = append(sites, compose.Site{Site: s.Site, Description: s.Description})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	orders, err := booking.Orders(sites)
	if err != nil {
		return nil, err
	}
	r.notices = booking.Notices
	r.Order, err = d.choose(ctx, owner, orders)
	return r, err
}

func (d *Daemon) findPart(ctx context.Context, r *request) error {
	records, err := d.store.Slot(ctx, r.owner, r.Job.Slot)
	if err == nil && !records.Slots[0].Elastic { // which the broker refuses
		r.Job.Part, err = intake.Part(r.in.Slot, partsOf(records, records.Slots[0]))
	}
	return err
}

// listFor lists the sites that may serve any of the specs, unless their last listing is no more than a
// poll old. A silent site gets only a small share of the time that a request has left.
func (d *Daemon) listFor(ctx context.Context, owner string, specs ...*model.Spec) error {
	patience := surveyPatience
	for _, spec := range specs {
		if spec.Window.Timed() {
			patience = min(patience, max(time.Until(spec.Window.Latest)/3, time.Second))
		}
	}
	surveys, err := d.surveys(ctx, owner, specs[0].Credential, broker.Survey{List: true}, func(s *model.Site) bool {
		return slices.ContainsFunc(specs, func(spec *model.Spec) bool { return match.Settings(spec, s) == "" })
	})
	if err != nil {
		return err
	}
	return d.survey(ctx, patience, surveys...)
}

// place hands an order to the broker, and answers for it.
func (d *Daemon) place(ctx context.Context, r *request) (client.Booking, error) {
	for deadline := time.Now().Add(admitPatience); ; {
		var p placed
		asking := 0
		err := d.do(ctx, func(t *term, now time.Time) (err error) {
			if p, err = t.place(now, r, now.After(deadline)); errors.Is(err, broker.ErrUndecided) {
				asking = t.asking()
			}
			return err
		})
		_, short := errors.AsType[*model.OddsError](err)
		switch {
		case err == nil:
			return d.answer(ctx, r, p)
		case short:
			return client.Booking{}, d.refusal(ctx, r)
		case !errors.Is(err, broker.ErrUndecided):
			return client.Booking{}, err
		}
		if err := d.until(ctx, min(time.Until(deadline), time.Second), func(t *term) bool { return t.asking() < asking }); err != nil {
			return client.Booking{}, err
		}
	}
}

// place returns what an order with the same key has become, or else places this one.
func (t *term) place(now time.Time, r *request, insist bool) (p placed, err error) {
	key := orderKey{r.owner, r.in.Key, r.Job != nil}
	if p = t.keys[key]; p.slots == nil {
		p, err = t.daemon.placedBefore(t.ctx, key.owner, key.key, key.job)
	}
	if p.slots != nil || err != nil {
		return p, err
	}

	if key.job && r.Job.Origin != nil {
		if spent, _, err := t.daemon.store.Handover(t.ctx, key.owner, key.key); spent || err != nil {
			return p, cmp.Or(err, model.Invalidf("that job has been withdrawn, or has been here before"))
		}
	}
	if key.job {
		sub := broker.Submission{Owner: r.owner, Key: key.key, Spec: r.Job, Insist: insist}
		if sub.Outcomes, err = t.outcomes(r.owner, r.Job.After, false); err != nil {
			return p, err
		}
		p.job, err = t.Submit(now, sub)
		p.slots = []model.SlotID{t.SlotOf(p.job)}
	} else {
		bookings := make([]broker.Booking, len(r.Slots))
		for i, s := range r.Slots {
			bookings[i] = broker.Booking{Owner: r.owner, Key: slotKey(key.key, i), Name: s.Name, Parts: s.Parts, Insist: insist}
		}
		p.slots, err = t.Book(now, bookings...)
	}
	if err == nil && key.key != "" {
		t.keys[key] = p
	}
	if err == nil {
		r.notices = append(r.notices, t.expiryNotices(now, r.owner)...)
	}
	return p, err
}

// asking counts the sites that are being contacted.
func (t *term) asking() int {
	return len(slices.DeleteFunc(t.Sites(), func(s broker.SiteStatus) bool { return !s.Asking }))
}

// answer shows an order that has been placed, once it is known whether its slots stand. It leaves out the
// slot of a job that has no set time.
func (d *Daemon) answer(ctx context.Context, r *request, p placed) (client.Booking, error) {
	b := client.Booking{Slots: []client.Slot{}, Notices: list(r.notices)}
	if p.job != 0 {
		if b.Job = new(p.job.String()); r.Job == nil || !r.Job.Window.Timed() {
			return b, nil
		}
	}
	// A caller that goes away must not leave half of a booking standing.
	if err := d.confirm(context.WithoutCancel(ctx), r, p.slots); err != nil {
		return b, err
	}
	for _, id := range p.slots {
		slot, err := d.Slot(ctx, r.owner, id)
		if err != nil {
			return b, err
		}
		b.Slots = append(b.Slots, slot)
	}
	return b, nil
}

// confirm waits for the reservations and contracts that slots ask for. If one that depends on its own gets none, it
// releases them all, and refuses the order.
func (d *Daemon) confirm(ctx context.Context, r *request, slots []model.SlotID) error {
	patience := confirmPatience
	if r.Job != nil {
		patience += time.Duration(r.Job.InputBytes/slowCopy) * time.Second
	}
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	var hopeful []model.SlotID
	for _, id := range slots {
		var s *model.Slot
		err := d.follow(wait, subject{slot: id}, func() (bool, error) {
			records, err := d.store.Slot(ctx, r.owner, id)
			if err != nil {
				return false, err
			}
			s = records.Slots[0]
			return s.Promise == nil || !s.Promise.Provisional || s.State.Final(), nil
		})
		switch {
		case err != nil && !errors.Is(err, context.DeadlineExceeded):
			return err
		case s.Promise == nil:
		case s.Promise.Provisional || s.Promise.Refused:
			return cmp.Or(d.do(ctx, func(t *term, now time.Time) error {
				for _, id := range slots {
					t.EndSeries(now, id, id)
					t.Release(now, id)
				}
				return nil
			}), d.refusal(ctx, r))
		case s.Promise.Quote.MayReserve, s.Promise.Quote.Signed():
			hopeful = append(hopeful, id)
		}
	}
	if len(hopeful) == 0 {
		return nil
	}
	return d.until(ctx, reservePatience, func(t *term) bool {
		return !slices.ContainsFunc(hopeful, func(id model.SlotID) bool { return slices.ContainsFunc(t.PartsOf(id), t.Placing) })
	})
}
