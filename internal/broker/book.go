package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// Booking is a slot that a user asks for.
type Booking struct {
	Owner string
	Key   string
	Name  string
	Parts []*model.Spec // holders; several only for a fixed time
	// Insist takes the slot even while it is undecided whether any queue fits.
	Insist bool

	tenant *model.Spec
}

// Book books all of the slots or none. Besides the errors of [Broker.Submit], it returns a
// *model.OddsError if a confidence can't be reached.
func (b *Broker) Book(now time.Time, bookings ...Booking) ([]model.SlotID, error) {
	b.begin(now)
	defer b.settle()
	promises := make([]*model.Promise, len(bookings))
	for i := range bookings {
		var err error
		if promises[i], err = b.promise(&bookings[i]); err != nil {
			return nil, err
		}
	}
	ids := make([]model.SlotID, len(bookings))
	for i := range bookings {
		ids[i] = b.bind(&bookings[i], promises[i]).ID
	}
	return ids, nil
}

// bookingFor returns the slot that a job asks for. One that is to wait for something at a fixed time is
// the tenant of a booked slot, whose holder keeps the machines meanwhile.
func bookingFor(sub Submission) Booking {
	booking := Booking{Owner: sub.Owner, Key: sub.Key, Parts: []*model.Spec{sub.Spec}, Insist: sub.Insist}
	if spec := sub.Spec; (spec.WaitFor != "" || len(spec.After) > 0) && spec.Window.Fixed() {
		tenant := *spec
		tenant.Window, tenant.Repeat, tenant.Check, tenant.Request.Time = model.Window{}, nil, "", 0
		booking.Name, booking.Parts[0], booking.tenant = spec.Name, spec.Holder(), &tenant
	}
	return booking
}

// promise decides whether a booking can be taken, and on what terms. They are nil for an open window.
func (b *Broker) promise(booking *Booking) (*model.Promise, error) {
	for _, spec := range booking.Parts {
		if err := b.admit(booking.Owner, spec, booking.Insist); err != nil {
			return nil, err
		}
	}
	spec := booking.Parts[0]
	if !spec.Window.Timed() {
		return nil, nil
	}
	p := b.terms(booking.Owner, booking.Parts)
	if err := b.quotaRefusal(&job{Job: model.Job{Owner: booking.Owner, Spec: spec}}, p.Terms); err != nil {
		return nil, err
	}
	if spec.Budget != nil && len(booking.Parts) > 1 && p.Price > *spec.Budget {
		why := fmt.Sprintf("is over the budget: its parts come to %s", p.Price)
		return nil, &model.NoQueueError{Verdicts: []model.Verdict{{Site: cmp.Or(booking.Name, "the slot"), Decision: model.Rejected, Detail: why}}, Slot: true}
	}
	// A job that waits for something makes no bid until then, and so gets nothing firm.
	short, bidsNow := p.Probability < spec.Confidence, spec.WaitFor == "" && len(spec.After) == 0
	if p.Provisional = !spec.BestEffort && bidsNow && (short && p.Quote.MayReserve || !short && p.Quote.Signed()); short && !spec.BestEffort && !p.Provisional {
		return nil, b.refusal(booking.Owner, booking.Parts, p.Quote)
	}
	return p, nil
}

// bestEffortMargin is how far the odds of a slot that was promised nothing may fall without a warning.
const bestEffortMargin = 0.05

func (b *Broker) terms(owner string, parts []*model.Spec) *model.Promise {
	q := b.quote(owner, parts)
	p := &model.Promise{
		Quote: q, BookedAt: b.now, Ahead: parts[0].Window.Latest.Sub(b.now),
		Confidence: parts[0].Confidence, Probability: q.Probability,
	}
	p.Terms, p.Price = b.termsOf(parts[0], 0), q.Price
	for _, part := range parts {
		p.Terms.Cores += part.Request.TotalCores()
	}
	if parts[0].BestEffort && q.Probability < p.Confidence {
		p.Confidence = max(q.Probability-bestEffortMargin, 0)
	} else {
		p.Penalty = b.planner.Penalty.On(p.Price)
	}
	return p
}

// bind makes a slot and its jobs.
func (b *Broker) bind(booking *Booking, promise *model.Promise) *slot {
	b.last.Slot++
	spec := booking.Parts[0]
	s := &slot{Slot: model.Slot{
		ID: b.last.Slot, Owner: booking.Owner, Name: booking.Name, Booked: spec.Hold, State: model.SlotBound, Promise: promise,
	}}
	if spec.Window.Fixed() {
		s.Start, s.End = spec.Window.Earliest, spec.End()
	}
	if spec.Repeat != nil {
		s.Series = s.ID
	}
	for _, part := range booking.Parts {
		j := b.newJob(s, booking.Owner, part)
		s.parts, s.Jobs = append(s.parts, j), append(s.Jobs, j.ID)
	}
	if booking.tenant != nil {
		guest := *booking.tenant
		guest.Slot = s.ID
		s.tenant = b.newJob(s, booking.Owner, &guest)
		s.Tenant = s.tenant.ID
	}
	s.job().Key = booking.Key
	b.addSlot(s)
	b.saveSlot(s)
	return s
}

// job returns the job that stands for the slot: the user's own, if it was made for one.
func (s *slot) job() *job { return cmp.Or(s.tenant, s.parts[0]) }

// repeat books the next occurrence of a series, once this one's time has come or it is given up. That one
// is booked whatever its odds, with a warning if they are short.
func (b *Broker) repeat(s *slot) {
	if s.Series == 0 || s.Next != 0 || s.Last || s.Promise.Provisional || s.Promise.Refused ||
		s.Fate == "" && s.State != model.SlotActive {
		return
	}
	parts := s.whole()
	spec := parts[0]
	named := spec.Window.Earliest
	if spec.Repeat.Finish {
		named = spec.End()
	}
	next, err := spec.Repeat.After(later(named, b.now.Add(named.Sub(spec.Window.Latest))))
	if s.parts[0].Doubtful { // the next may have been booked since, or the series cancelled
		err = errors.New("the store was restored from a backup")
	}
	if b.saveSlot(s); err != nil {
		s.Last = true
		b.note(s.job(), model.EventRepeated, 0, "not again: "+err.Error())
		return
	}

	booking := Booking{Owner: s.Owner, Name: s.Name, Parts: shifted(parts, next.Sub(named))}
	if s.tenant != nil {
		booking.tenant = s.tenant.Spec
	}
	successor := b.bind(&booking, b.terms(s.Owner, booking.Parts))
	successor.Series, s.Next = s.Series, successor.ID
	b.note(s.job(), model.EventRepeated, 0, successor.ID.String())
}

// biding reports whether the slot is a later occurrence of a series that has yet to begin. Such a slot is
// not given up before its time, however hopeless it is: that would book the next, and so on without end.
func (s *slot) biding() bool { return s.Series != 0 && s.Series != s.ID && s.State == model.SlotBound }

func specsOf(jobs []*job) []*model.Spec {
	specs := make([]*model.Spec, len(jobs))
	for i, j := range jobs {
		specs[i] = j.Spec
	}
	return specs
}

// varied returns changed copies of the specs.
func varied(specs []*model.Spec, change func(*model.Spec)) []*model.Spec {
	specs = slices.Clone(specs)
	for i, spec := range specs {
		specs[i] = new(*spec)
		change(specs[i])
	}
	return specs
}

func shifted(specs []*model.Spec, by time.Duration) []*model.Spec {
	return varied(specs, func(s *model.Spec) { s.Window = s.Window.Shift(by) })
}
