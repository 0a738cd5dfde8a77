package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/model"
)

// quoteLife is how long a quote may be accepted.
const quoteLife = 10 * time.Minute

// OddsError refuses an order whose confidence can't be reached, with quotes for what can be had.
type OddsError struct {
	Detail      string
	Probability float64
	Offers      []client.Offer
}

func (e *OddsError) Error() string { return e.Detail }

// odds is an order with a quote for each of its slots.
type odds struct {
	model.Order
	quotes []model.Quote
}

func (o odds) probability() float64 {
	p := 1.0
	for _, q := range o.quotes {
		p *= q.Probability
	}
	return p
}

// reach reports whether every slot reaches its confidence, or with hope, may get a reservation if it doesn't.
func (o odds) reach(hope bool) bool {
	for i, slot := range o.Wanted() {
		if q := o.quotes[i]; q.Probability < slot.Parts[0].Confidence && (!hope || !q.MayReserve) {
			return false
		}
	}
	return true
}

// odds quotes an order, however short they are.
func (d *Daemon) odds(ctx context.Context, owner string, order model.Order) (odds, error) {
	o := odds{Order: order}
	err := d.do(ctx, func(t *term, now time.Time) error {
		for _, slot := range order.Wanted() {
			parts := slices.Clone(slot.Parts)
			parts[0] = new(*parts[0])
			parts[0].BestEffort = true
			q, err := t.Quote(now, owner, parts...)
			if o.quotes = append(o.quotes, q); err != nil {
				return err
			}
		}
		return nil
	})
	return o, err
}

// choose returns the first order that reaches its confidence. Failing that, it returns the first that
// reservations may save, or else the one with the best odds.
func (d *Daemon) choose(ctx context.Context, owner string, orders []model.Order) (model.Order, error) {
	if len(orders) == 1 {
		return orders[0], nil
	}
	var short []odds
	var unfit error
	for _, order := range orders {
		o, err := d.odds(ctx, owner, order)
		switch _, noQueue := errors.AsType[*model.NoQueueError](err); {
		case noQueue:
			unfit = cmp.Or(unfit, err)
		case err != nil || o.reach(false):
			return order, err
		default:
			short = append(short, o)
		}
	}
	if len(short) == 0 {
		return model.Order{}, unfit
	}
	if i := slices.IndexFunc(short, func(o odds) bool { return o.reach(true) }); i >= 0 {
		return short[i].Order, nil
	}
	return slices.MaxFunc(short, func(a, b odds) int { return cmp.Compare(a.probability(), b.probability()) }).Order, nil
}

// Quote returns the odds and the plan for a job or a booking, and keeps it to be accepted.
func (d *Daemon) Quote(ctx context.Context, owner string, in client.JobSpec) (client.Quote, error) {
	if in.Slot != "" {
		return client.Quote{}, model.Invalidf("--slot: a job in a slot has no odds of its own; berth show tells the slot's")
	}
	r, err := d.read(ctx, owner, in, intake.IsJob(in))
	if err == nil && r.Job != nil && (r.Job.Array != nil || r.Job.Pool != "") {
		err = model.Invalidf("an array, or a job in a pool, has no odds of its own: quote one task, or a slot to run it in")
	}
	if err == nil && r.Job != nil && !r.Job.Window.Timed() {
		err = d.listFor(ctx, owner, r.Job) // to know whether any queue fits
	}
	if err != nil {
		return client.Quote{}, err
	}
	o, err := d.odds(ctx, owner, r.Order)
	if err != nil {
		return client.Quote{}, err
	}
	if !o.reach(true) && !o.Wanted()[0].Parts[0].BestEffort {
		return client.Quote{}, d.refusal(ctx, r)
	}
	quote, err := d.keep(ctx, owner, o)
	quote.Notices = r.notices
	return quote, err
}

func (d *Daemon) keep(ctx context.Context, owner string, o odds) (client.Quote, error) {
	now := wallTime()
	kept := model.QuotedOrder{Order: o.Order, Key: rand.Text(), ExpiresAt: now.Add(quoteLife).Truncate(time.Second)}
	view := client.Quote{Probability: share(o.probability()), Notices: []string{}}
	for i, slot := range o.Wanted() {
		view.Slots = append(view.Slots, termsView(slot, o.quotes[i]))
		if w := slot.Parts[0].Window; w.Timed() && w.Latest.Before(kept.ExpiresAt) {
			kept.ExpiresAt = w.Latest
		}
	}
	id, err := d.store.AddQuote(ctx, now, owner, &kept)
	view.ID, view.ExpiresAt = id.String(), *instant(kept.ExpiresAt)
	return view, err
}

// Accept places the order of a quote, by the odds as they are now. It does so once, however often it is called.
func (d *Daemon) Accept(ctx context.Context, owner string, id model.QuoteID) (client.Booking, error) {
	q, err := d.store.Quote(ctx, owner, id)
	if err != nil {
		return client.Booking{}, err
	}
	r := &request{Order: q.Order, owner: owner, in: client.JobSpec{Key: q.Key}}
	switch p, err := d.placedBefore(ctx, owner, q.Key, q.Job != nil); {
	case err != nil:
		return client.Booking{}, err
	case p.slots != nil:
		r.notices = []string{id.String() + " had been accepted already"}
		return d.answer(ctx, r, p)
	case wallTime().After(q.ExpiresAt):
		return client.Booking{}, model.Invalidf("the quote %s expired %s ago; berth quote makes a new one", id, model.FormatDuration(time.Since(q.ExpiresAt)))
	}
	if _, err := d.reload(ctx); err != nil {
		return client.Booking{}, err
	}
	var specs []*model.Spec
	for _, slot := range q.Wanted() {
		specs = append(specs, slot.Parts...)
	}
	if err := d.listFor(ctx, owner, specs...); err != nil {
		return client.Booking{}, err
	}
	return d.place(ctx, r)
}

// refusal returns an *OddsError about the weakest slot of an order.
func (d *Daemon) refusal(ctx context.Context, r *request) error {
	if len(r.Wanted()) == 0 {
		return &OddsError{Detail: "the slot was refused: its odds were short, and no site made a reservation or a contract", Offers: []client.Offer{}}
	}
	asked, err := d.odds(ctx, r.owner, r.Order)
	if err != nil {
		return err
	}
	weakest := 0
	for i, q := range asked.quotes {
		if q.Probability < asked.quotes[weakest].Probability {
			weakest = i
		}
	}
	slot := r.Wanted()[weakest]
	err = d.do(ctx, func(t *term, now time.Time) error { return t.Refusal(now, r.owner, slot.Parts...) })
	short, ok := errors.AsType[*model.OddsError](err)
	if !ok {
		return err
	}

	refusal := &OddsError{Detail: short.Error(), Probability: share(short.Quote.Probability), Offers: []client.Offer{}}
	if len(r.Slots) > 1 {
		refusal.Detail = slot.Name + ": " + refusal.Detail
	}
	for _, offer := range short.Offers {
		o, err := d.odds(ctx, r.owner, r.With(weakest, offer))
		if err != nil || !o.reach(false) { // it does not help the other slots
			continue
		}
		quote, err := d.keep(ctx, r.owner, o)
		if err != nil {
			return err
		}
		refusal.Offers = append(refusal.Offers, client.Offer{Change: string(offer.Change), Difference: intake.Difference(r.in, slot, offer), Quote: quote})
	}
	return refusal
}
