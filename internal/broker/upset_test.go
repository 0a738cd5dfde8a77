package broker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// TestSlotsLeaveNothingWhateverUpsetsThem books slots of every kind, and then cancels, restarts, restores and
// removes sites at random.
func TestSlotsLeaveNothingWhateverUpsetsThem(t *testing.T) {
	for seed := range uint64(50) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h, r := slotRig(t, "a", "b"), rand.New(rand.NewPCG(seed, 0))
			h.reserves["b"] = r.IntN(2) == 0
			h.survey()
			for range 60 {
				h.upset(r)
			}
			h.release()
			for _, s := range slices.Clone(h.disk.Slots) {
				if s.Series != 0 {
					h.broker.EndSeries(h.now, s.Series, s.Series)
				}
				h.broker.Release(h.now, s.ID)
				h.flush()
			}
			for range 8 {
				for _, b := range slices.Clone(h.disk.Bids) {
					if b.Won && !b.State.Final() {
						h.finish(b, model.Result{Cause: model.CauseDismissed})
					}
				}
				h.pass(10 * time.Minute)
			}
			for _, j := range h.disk.Jobs {
				want(h, fmt.Sprintf("%s, %s, is settled", j.ID, j.State), j.Settled, true)
			}
			for _, s := range h.disk.Slots {
				want(h, fmt.Sprintf("%s, %s, has ended", s.ID, s.State), s.State.Final(), true)
			}
			for _, b := range h.disk.Bids {
				want(h, "the reservation of "+b.Tag+" is left", b.Reserve && !slices.ContainsFunc(h.effects, func(e Effect) bool {
					tidy, ok := e.(*TidyBid)
					return ok && tidy.Bid.ID == b.ID
				}), false)
			}
		})
	}
}

// upset does one thing at random.
func (h *rig) upset(r *rand.Rand) {
	defer h.flush()
	slot := model.SlotID(1 + r.IntN(len(h.disk.Slots)+1))
	switch n := r.IntN(40); {
	case n < 4:
		h.orderAtRandom(r)
	case n < 7:
		_, _ = h.broker.Submit(h.now, Submission{Spec: &model.Spec{Slot: slot, Retries: r.IntN(2)}})
	case n == 7:
		h.broker.Release(h.now, slot)
	case n == 8:
		h.broker.Cancel(h.now, model.JobID(1+r.IntN(len(h.disk.Jobs)+1)))
	case n < 12:
		if r.IntN(4) == 0 && len(h.settings.Sites) > 1 {
			h.settings.Sites = h.settings.Sites[1:]
		}
		h.now = h.now.Add(time.Duration(r.IntN(3)) * time.Minute)
		h.restart(r.IntN(5) == 0)
	case n == 12:
		h.hold = func(e Effect) bool { return h.answer(e) != nil && r.IntN(3) == 0 }
	case n < 15:
		h.release()
	case n < 23:
		h.pass(time.Duration(r.IntN(120)) * time.Second)
	default:
		h.advanceAPilot(r)
	}
}

func (h *rig) orderAtRandom(r *rand.Rand) {
	spec := h.at(time.Duration(1+r.IntN(4)) * time.Minute)
	spec.BestEffort, spec.Request.Tasks = r.IntN(3) > 0, 2
	if r.IntN(3) == 0 {
		spec.Repeat = &model.Recurrence{Every: 10 * time.Minute, Zone: "UTC", First: spec.Window.Earliest}
	}
	if r.IntN(3) == 0 {
		spec.Sites = []string{"a"}
	}
	switch r.IntN(6) {
	case 0:
		_, _ = h.broker.Book(h.now, Booking{Parts: []*model.Spec{spec.Holder(), spec.Holder()}})
		return
	case 1:
		_, _ = h.broker.Book(h.now, Booking{Parts: []*model.Spec{spec.Holder()}})
		return
	case 2:
		spec.WaitFor = "/input"
	case 3:
		spec.Unattended = true
	case 4:
		spec.Window.Latest, spec.Retries = spec.Window.Latest.Add(5*time.Minute), 1
	}
	_, _ = h.broker.Submit(h.now, Submission{Spec: &spec})
}

// advanceAPilot has one of the live bids come up, claim its grant or end.
func (h *rig) advanceAPilot(r *rand.Rand) {
	live := slices.DeleteFunc(slices.Clone(h.disk.Bids), func(b *model.Bid) bool { return b.State.Final() || !b.Submitted })
	if len(live) == 0 {
		return
	}
	b := live[r.IntN(len(live))]
	granted := slices.ContainsFunc(h.disk.Grants, func(g *model.Grant) bool { return g.Bid == b.ID && g.State == model.GrantWritten })
	switch {
	case b.Begin.After(h.now):
	case len(b.Lives) == 0:
		h.ready(b, "first")
	case granted && !h.now.Before(h.job(b.Job).Spec.Window.Earliest):
		h.claim(b)
	case r.IntN(4) > 0:
	case b.Won:
		h.finish(b, model.Result{Cause: model.CauseExit, ExitCode: r.IntN(2)})
	default:
		h.write(b, "first", model.Record{Kind: model.RecordLeft, Cause: model.CauseRevoked})
	}
}
