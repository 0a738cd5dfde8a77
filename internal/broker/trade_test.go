package broker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// TestTheAccountsHoldWhateverUpsetsThem has signing sites and queues serve requests of every kind, while
// sites stop and the broker restarts.
func TestTheAccountsHoldWhateverUpsetsThem(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h, r := signingRig(t, map[string]int{"a": 8, "b": 4, "c": 6}), rand.New(rand.NewPCG(seed, 0))
			h.site("a").Security, h.site("b").Security, h.site("c").Speed = 1, 1, 0.5+r.Float64()
			h.site("b").Allowance, h.site("q").Allowance = &model.Allowance{Cost: new(2 * model.One)}, &model.Allowance{Cost: new(3 * model.One)}
			h.reconfigure()
			for range 60 {
				h.trade(r)
				h.work(r)
			}
			for _, s := range h.signers {
				s.down, s.short = false, 0
			}
			for _, s := range slices.Clone(h.disk.Slots) {
				if s.Series != 0 {
					h.broker.EndSeries(h.now, s.Series, s.Series)
					h.flush()
				}
			}
			for i := 0; i < 600 && slices.ContainsFunc(h.disk.Jobs, func(j *model.Job) bool { return !j.Settled }); i++ {
				h.work(r)
			}
			h.audit()
		})
	}
}

// trade does one thing at random, or nothing.
func (h *rig) trade(r *rand.Rand) {
	defer h.flush()
	name := []string{"a", "b", "c"}[r.IntN(3)]
	switch n := r.IntN(40); {
	case n < 6:
		h.tender(r)
	case n == 6:
		h.broker.Release(h.now, model.SlotID(1+r.IntN(len(h.disk.Slots)+1)))
	case n < 9:
		h.restart(r.IntN(8) == 0)
	case n == 9:
		h.stop(name)
	case n < 12:
		h.signers[name].down = false
	case n == 12:
		h.signers[name].short = r.IntN(2)
	case n == 13:
		h.fill(name, h.signers[name].Capacity().Least(h.now, time.Hour), h.at(0))
	}
}

func (h *rig) tender(r *rand.Rand) {
	spec := h.at(time.Duration(2+r.IntN(30)) * time.Minute)
	spec.Request = model.Request{Tasks: 1 + r.IntN(6), Time: 10 * time.Minute}
	spec.BestEffort, spec.Security, spec.Retries = r.IntN(2) == 0, r.IntN(4)/3, r.IntN(3)
	if r.IntN(2) == 0 {
		spec.Budget = new(model.Amount(2+r.IntN(10)) * model.One / 4)
	}
	switch r.IntN(4) {
	case 0:
		spec.Window.Earliest = h.now
	case 1:
		spec.Repeat = &model.Recurrence{Every: 20 * time.Minute, Zone: "UTC", First: spec.Window.Earliest}
	}
	switch r.IntN(6) {
	case 0, 1:
		spec.Request.Tasks, spec.Split = 7+r.IntN(10), model.SplitAnywhere
		_, _ = h.broker.Book(h.now, Booking{Parts: []*model.Spec{spec.Holder()}})
		return
	case 2:
		spec.Window, spec.Repeat = model.Window{}, nil
	case 3:
		spec.Window = model.Window{Earliest: spec.Window.Latest, Latest: spec.Window.Latest}
		_, _ = h.broker.Book(h.now, Booking{Parts: []*model.Spec{spec.Holder(), spec.Holder()}})
		return
	}
	_, _ = h.broker.Submit(h.now, Submission{Spec: &spec})
}

// work lets half a minute go by, and moves each pilot that can be heard on by a step.
func (h *rig) work(r *rand.Rand) {
	h.pass(30 * time.Second)
	for i := range h.disk.Bids {
		b := h.disk.Bids[i]
		s, spec := h.signers[b.Site], h.job(b.Job).Spec
		granted := slices.ContainsFunc(h.disk.Grants, func(g *model.Grant) bool { return g.Bid == b.ID && g.State == model.GrantWritten })
		switch {
		case b.State.Final():
		case !b.Won && len(b.Lives) > 0 && b.Lives[0].LeftAt.IsZero() && h.now.Sub(later(b.Lives[0].UpAt, spec.Window.Earliest)) >= 4*time.Minute:
			if h.write(b, "first", model.Record{Kind: model.RecordLeft, Cause: model.CauseIdle}); s != nil {
				s.Remove(int64(b.ID))
			}
		case b.Handle.ID == "" || s != nil && s.down || b.Begin.After(h.now.Add(time.Minute)):
		case len(b.Lives) == 0:
			if b.Terms != nil || r.IntN(4) == 0 {
				h.ready(b, "first")
			}
		case granted && !h.now.Before(spec.Window.Earliest):
			h.claim(b)
		case !b.Won:
		case !b.Lives[0].BusyUntil.IsZero():
			if h.write(b, "first", model.Record{Kind: model.RecordLeft, Cause: model.CauseExit}); s != nil {
				s.Remove(int64(b.ID))
			}
		case b.State == model.BidClosing || h.now.Sub(b.Lives[0].IdleUntil) >= spec.Limit() || r.IntN(40) == 0:
			result := model.Result{Cause: model.CauseExit}
			if !spec.Hold {
				result.ExitCode = r.IntN(2)
			}
			h.write(b, "first", model.Record{Kind: model.RecordEnded, Grant: h.grantOf(b).ID, Result: &result})
		}
	}
}

// audit checks the records and the calendars, once all should be over.
func (h *rig) audit() {
	costs, lines, penalties := map[model.SlotID]model.Amount{}, map[model.BidID]int{}, map[model.SlotID]model.Amount{}
	for _, c := range h.disk.Charges {
		if costs[c.Slot] += c.Cost; c.Breach == "" {
			lines[c.Bid]++
		}
		penalties[c.Slot] += c.Penalty
	}
	bids := map[model.JobID]int{}
	for _, b := range h.disk.Bids {
		bids[b.Job]++
		want(h, "the charges for "+b.Tag, lines[b.ID], min(len(b.Lives), 1))
		want(h, b.Tag+" is secure enough", h.site(b.Site).Security >= h.job(b.Job).Spec.Security, true)
	}
	for _, j := range h.disk.Jobs {
		want(h, fmt.Sprintf("%s, %s, is settled", j.ID, j.State), j.Settled, true)
		want(h, fmt.Sprintf("%s made few bids (%d)", j.ID, bids[j.ID]), bids[j.ID] <= 12, true)
		if budget := j.Spec.Budget; budget != nil {
			want(h, fmt.Sprintf("%s cost %s, within %s", j.Slot, costs[j.Slot], *budget), costs[j.Slot] <= *budget, true)
		}
	}
	for _, s := range h.disk.Slots {
		if p := s.Promise; p != nil {
			owed := model.Amount(0)
			for _, c := range p.Contracts {
				want(h, fmt.Sprintf("the contract of %s is in force", c.Bid), c.State == model.AgreementActive, false)
				if c.State == model.AgreementViolated {
					owed += c.Penalty
				}
			}
			want(h, s.ID.String()+" pays each penalty once", penalties[s.ID] == owed || penalties[s.ID] == owed+p.Penalty, true)
		}
	}
	for _, s := range h.settings.Sites {
		if cost := h.total(s.Name).Cost; s.Allowance != nil {
			want(h, fmt.Sprintf("%s cost %s, within its allowance", s.Name, cost), cost <= *s.Allowance.Cost, true)
		}
		if h.signers[s.Name] != nil {
			want(h, "what is booked at "+s.Name, h.booked(s.Name), 0)
		}
	}
}
