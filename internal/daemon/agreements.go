package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// Agreements returns a page of agreements, newest first. Those that were refused must be asked for.
func (d *Daemon) Agreements(ctx context.Context, filter store.Filter) (client.AgreementList, error) {
	list := client.AgreementList{Agreements: []client.Agreement{}}
	if len(filter.States) == 0 {
		for _, state := range []model.AgreementState{model.AgreementPending, model.AgreementActive, model.AgreementFulfilled, model.AgreementViolated, model.AgreementCancelled} {
			filter.States = append(filter.States, string(state))
		}
	}
	limit := filter.Limit
	filter.Limit++ // one more tells whether there is another page
	records, err := d.store.Agreements(ctx, filter)
	if slices.Reverse(records.Slots); len(records.Slots) > limit {
		records.Slots, list.Next = records.Slots[:limit], agreementOf(records.Slots[limit-1])
	}
	for _, s := range records.Slots {
		list.Agreements = append(list.Agreements, agreementView(records, s))
	}
	return list, err
}

// Agreement returns an agreement by its own id, or by that of its job, its slot or one of its contracts.
func (d *Daemon) Agreement(ctx context.Context, owner, id string) (client.Agreement, error) {
	records, err := d.agreement(ctx, owner, id)
	if err != nil {
		return client.Agreement{}, err
	}
	return agreementView(records, records.Slots[0]), nil
}

// agreement returns the records of the timed slot that an id leads to.
func (d *Daemon) agreement(ctx context.Context, owner, id string) (records model.Records, err error) {
	whole, _, isContract := strings.Cut(id, ".")
	agreement, notAgreement := model.ParseAgreementID(whole)
	slot := model.SlotID(agreement)
	if job, err := model.ParseJobID(id); err == nil {
		if records, err = d.store.Job(ctx, owner, job); err != nil {
			return records, err
		}
		slot = records.Jobs[0].Slot
	} else if named, err := model.ParseSlotID(id); err == nil {
		slot = named
	} else if notAgreement != nil {
		return records, notAgreement
	}

	records, err = d.store.Slot(ctx, owner, slot)
	switch timed := err == nil && records.Slots[0].Promise != nil; {
	case notAgreement != nil && err == nil && !timed:
		return records, model.Invalidf("%s has no agreement: only what has a set time, by --at or --by, has one", id)
	case notAgreement == nil && !timed && (err == nil || errors.Is(err, model.ErrNotFound)):
		return records, fmt.Errorf("agreement %s: %w; berth agreement list shows the agreements", whole, model.ErrNotFound)
	case err != nil || !isContract:
		return records, err
	}
	for i := range records.Slots[0].Promise.Contracts {
		if agreement.Contract(i+1) == id {
			return records, nil
		}
	}
	return records, fmt.Errorf("contract %s: %w; berth agreement show %s lists those that it has", id, model.ErrNotFound, whole)
}

func agreementOf(s *model.Slot) *string {
	if s.Promise == nil {
		return nil
	}
	return new(model.AgreementID(s.ID).String())
}

// asked returns the parts of a slot as they were asked for, before any split.
func asked(records model.Records, s *model.Slot) []*model.Spec {
	first := records.Jobs[slices.IndexFunc(records.Jobs, func(j *model.Job) bool { return j.Slot == s.ID })]
	if first.Spec.Split != "" {
		return []*model.Spec{first.Spec}
	}
	var specs []*model.Spec
	for _, j := range partsOf(records, s) {
		specs = append(specs, j.Spec)
	}
	return specs
}

func agreementView(records model.Records, s *model.Slot) client.Agreement {
	p, id, parts := s.Promise, model.AgreementID(s.ID), asked(records, s)
	spec, terms := parts[0], p.Terms
	if terms.Cores == 0 { // it was booked by a version that kept no terms
		terms = model.Terms{Length: spec.Limit(), Window: model.Window{Earliest: cmp.Or(spec.Window.Earliest, p.BookedAt), Latest: spec.Window.Latest}}
		for _, part := range parts {
			terms.Cores += part.Request.TotalCores()
		}
	}
	probability, warning := oddsView(s)
	view := client.Agreement{
		Undertaking: undertakingView(id.String(), terms, s.AgreementState(), p.Price, p.Penalty),
		Name:        stated(s.Name), Job: idView(madeFor(s)), Slot: s.ID.String(), Security: spec.Security, OS: stated(spec.OS),
		Confidence: spec.Confidence, Probability: *probability, Warning: warning, Warned: []string{},
		BookedAt: *instant(p.BookedAt), Attempts: p.Attempts, Contracts: []client.Contract{},
	}
	if view.Consumer, view.Provider = s.Owner, client.Berth; !s.Booked {
		view.Name = &spec.Name
	}
	if spec.Budget != nil {
		view.Budget = new(spec.Budget.String())
	}
	if !p.AgreedAt.IsZero() {
		view.TimeToAgreementS = new(p.AgreedAt.Sub(p.BookedAt).Round(time.Millisecond).Seconds())
	}
	for _, breach := range p.Warned {
		view.Warned = append(view.Warned, string(breach))
	}
	for i, c := range p.Contracts {
		contract := client.Contract{Undertaking: undertakingView(id.Contract(i+1), c.Terms, c.State, c.Price, c.Penalty), Bid: c.Bid.String(), SignedAt: *instant(c.SignedAt)}
		contract.Consumer, contract.Provider = client.Berth, c.Site
		view.Contracts = append(view.Contracts, contract)
	}
	for _, v := range p.Violations {
		violation := client.Violation{
			At: *instant(v.At), Of: view.ID, Breach: string(v.Breach), Fault: string(v.Fault), Site: stated(v.Site),
			Detail: v.Detail, Action: stated(v.Action), Penalty: v.Penalty.String(),
		}
		if v.Contract > 0 {
			c := &view.Contracts[v.Contract-1]
			violation.Of = c.ID
			c.Violations = append(c.Violations, violation)
		}
		view.Violations = append(view.Violations, violation)
	}
	return view
}

func undertakingView(id string, t model.Terms, state model.AgreementState, price, penalty model.Amount) client.Undertaking {
	return client.Undertaking{
		ID: id, State: client.AgreementState(state), Cores: t.Cores, TimeS: t.Length.Seconds(),
		EarliestStart: *instant(t.Window.Earliest), LatestStart: *instant(t.Window.Latest), LatestFinish: *instant(t.Finish()),
		Price: price.String(), Penalty: penalty.String(), Violations: []client.Violation{},
	}
}

// newsworthy are the events that tell how an agreement, or a budget, is faring.
var newsworthy = []model.EventKind{model.EventSigned, model.EventSplit, model.EventAtRisk, model.EventViolation, model.EventAction}

// news returns those of a slot, and of a job in it, for whoever waits for either.
func (d *Daemon) news(ctx context.Context, slot model.SlotID, job model.JobID, bids []client.Bid) ([]client.Event, error) {
	events, err := d.store.News(ctx, slot, job, newsworthy)
	var views []client.Event
	for _, e := range events {
		views = append(views, eventView(e, messages[e.Kind], bids))
	}
	return views, err
}
