package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/model"
)

// leeway is the least time from now to the latest start of an agreement that is offered anew, so that there is
// time to accept it.
const leeway = 5 * time.Minute

// Renegotiate quotes what can be had in place of an agreement that is at risk or violated, which it leaves as it is.
func (d *Daemon) Renegotiate(ctx context.Context, owner, id string) (x client.Renegotiation, err error) {
	records, err := d.agreement(ctx, owner, id)
	if err != nil {
		return x, err
	}
	s := records.Slots[0]
	x.Agreement, x.Offers = agreementView(records, s), []client.Offer{}
	if a := x.Agreement; a.State != client.AgreementViolated && (a.State != client.AgreementActive || a.Warning == nil && len(a.Warned)+len(a.Violations) == 0) {
		return x, model.Invalidf("%s is %s, and neither at risk nor violated; berth quote gives the terms of a new agreement", a.ID, a.State)
	}
	was, err := d.orderOf(ctx, records)
	if err != nil {
		return x, err
	}
	if _, err := d.reload(ctx); err != nil {
		return x, err
	}

	// What is over, or nearly due, is asked for again a whole number of minutes later.
	parts := was.Wanted()[0].Parts
	moved := *parts[0]
	if late := wallTime().Add(leeway).Sub(moved.Window.Latest); late > 0 {
		moved.Window = moved.Window.Shift(late.Truncate(time.Minute) + time.Minute)
	}
	r := &request{Order: was.With(0, model.Offer{Parts: slices.Concat([]*model.Spec{&moved}, parts[1:])}), owner: owner}
	if err := d.listFor(ctx, r.Wanted()[0].Parts...); err != nil {
		return x, err
	}
	o, err := d.odds(ctx, owner, r.Order)
	if err != nil {
		return x, err
	}
	if o.reach(false) {
		quote, err := d.keep(ctx, owner, o)
		x.Offers = append(x.Offers, client.Offer{Change: sameTerms, Difference: "the same terms", Quote: quote})
		if err != nil {
			return x, err
		}
	} else if err := d.refusal(ctx, r); err != nil {
		short, ok := errors.AsType[*OddsError](err)
		if !ok {
			return x, err
		}
		x.Offers = short.Offers
	}
	for i := range x.Offers {
		sayLater(&x.Offers[i], was.Wanted()[0])
	}
	return x, nil
}

// sameTerms is the change of an offer that has none.
const sameTerms = "none"

// sayLater words an offer by how it differs from what was agreed, which may be earlier than what was asked anew.
func sayLater(offer *client.Offer, was model.SlotOrder) {
	offered := *was.Parts[0]
	delay := offer.Quote.Slots[0].LatestStart.Sub(offered.Window.Latest).Round(time.Second)
	if delay == 0 {
		return
	}
	offered.Window = offered.Window.Shift(delay)
	later := intake.Difference(client.JobSpec{}, was, model.Offer{Change: model.Later, Parts: []*model.Spec{&offered}})
	if offer.Change == sameTerms || offer.Change == string(model.Later) {
		offer.Change, offer.Difference = string(model.Later), later
	} else {
		offer.Difference = fmt.Sprintf("%s, %s", offer.Difference, later)
	}
}

// orderOf returns the order that a timed slot came of, as one that does not repeat and insists on its confidence.
func (d *Daemon) orderOf(ctx context.Context, records model.Records) (model.Order, error) {
	s := records.Slots[0]
	parts := asked(records, s)
	for i, part := range parts {
		parts[i] = new(*part)
		parts[i].Repeat, parts[i].BestEffort = nil, false
	}
	switch {
	case !s.Booked:
		return model.Order{Job: parts[0]}, nil
	case s.Tenant == 0:
		return model.Order{Slots: []model.SlotOrder{{Name: s.Name, Parts: parts}}}, nil
	}
	// A tenant has left its time and its check to its holder.
	tenant, err := d.store.Job(ctx, s.Owner, s.Tenant)
	if err != nil {
		return model.Order{}, err
	}
	job, holder := tenant.Jobs[0].Spec, parts[0]
	job.Slot, job.Window, job.Check, job.Request.Time, job.BestEffort = 0, holder.Window, holder.Check, holder.Request.Time, false
	return model.Order{Job: job}, nil
}
