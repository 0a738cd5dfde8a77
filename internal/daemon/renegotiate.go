package daemon

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/berth/berth/client"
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
	x.Agreement = agreementView(records, records.Slots[0])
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
	if x.Offers, err = d.offersFor(ctx, owner, was); err != nil {
		return x, err
	}
	for i := range x.Offers {
		contrast(&x.Offers[i], x.Agreement)
	}
	return x, nil
}

// offersFor quotes an order of one slot again, or what can be had instead. If it is over or nearly due, it is
// asked for some whole minutes later, and if no queue is large enough any more, narrower.
func (d *Daemon) offersFor(ctx context.Context, owner string, was model.Order) ([]client.Offer, error) {
	parts := was.Wanted()[0].Parts
	if err := d.listFor(ctx, owner, parts...); err != nil {
		return nil, err
	}
	var delay time.Duration
	if late := wallTime().Add(leeway).Sub(parts[0].Window.Latest); late > 0 {
		delay = late.Truncate(time.Minute) + time.Minute
	}
	var unfit error
	for _, eighths := range []int{8, 6, 4, 2, 1} {
		var anew model.Offer
		for _, part := range parts {
			part = new(*part)
			part.Window, part.Request = part.Window.Shift(delay), part.Request.Narrowed(eighths)
			anew.Parts = append(anew.Parts, part)
		}
		o, err := d.odds(ctx, owner, was.With(0, anew))
		switch _, noQueue := errors.AsType[*model.NoQueueError](err); {
		case noQueue:
			unfit = cmp.Or(unfit, err)
			continue
		case err != nil:
			return nil, err
		case o.reach(false):
			quote, err := d.keep(ctx, owner, o)
			return []client.Offer{{Quote: quote}}, err
		}
		err = d.refusal(ctx, &request{Order: o.Order, owner: owner})
		if short, ok := errors.AsType[*OddsError](err); ok {
			return short.Offers, nil
		}
		return nil, err
	}
	return nil, unfit
}

// contrast words an offer by all the ways in which it differs from an agreement. Its change is the gravest.
func contrast(offer *client.Offer, was client.Agreement) {
	is := offer.Quote.Slots[0]
	offer.Change, offer.Difference = "none", ""
	differs := func(change model.Change, how string) {
		offer.Change, offer.Difference = string(change), strings.TrimPrefix(offer.Difference+", "+how, ", ")
	}
	if delay := is.LatestStart.Sub(was.LatestStart).Round(time.Second); delay > 0 {
		differs(model.Later, model.FormatDuration(delay)+" later")
	}
	if is.Cores != was.Cores {
		differs(model.Narrower, model.Count(is.Cores, "core"))
	}
	if is.Confidence != nil && *is.Confidence < was.Confidence {
		differs(model.LowerOdds, "a confidence of "+model.Percent(*is.Confidence))
	}
	offer.Difference = cmp.Or(offer.Difference, "the same terms")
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
