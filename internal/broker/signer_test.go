package broker

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/model"
)

// signer is a site of the rig that keeps a calendar.
type signer struct {
	*calendar.Calendar
	holds map[int64]time.Time // when each tentative booking expires
	down  bool
	short int // the cores that it expects each booking to lack
}

// signingRig returns a rig of sites that sign, each with so many cores, and after them a queue called "q" that is full.
func signingRig(t *testing.T, cores map[string]int) *rig {
	t.Helper()
	h := newRig(t)
	h.signers = map[string]*signer{}
	for _, name := range []string{"a", "b", "c", "d", "q"} {
		if n := cores[name]; n > 0 {
			h.signers[name] = &signer{Calendar: calendar.New(n), holds: map[int64]time.Time{}}
		} else if name != "q" {
			continue
		}
		h.settings.Sites = append(h.settings.Sites, model.Site{
			Name: name, Poll: time.Minute, MaxBids: 100, MaxIdle: 5 * time.Minute, Price: model.Price{CoreHour: model.One}, Penalty: model.DefaultPenalty,
		})
	}
	h.reconfigure()
	return h
}

func (h *rig) reconfigure() {
	h.restart(false)
	h.survey()
}

func (h *rig) site(name string) *model.Site {
	return &h.settings.Sites[slices.IndexFunc(h.settings.Sites, func(s model.Site) bool { return s.Name == name })]
}

// answer returns nil for what the site answers as any other does.
func (s *signer) answer(h *rig, effect Effect) Event {
	for id, until := range s.holds {
		if !h.now.Before(until) {
			s.Remove(id)
			delete(s.holds, id)
		}
	}
	var cut *model.Fault
	if s.down {
		cut = fault(model.FaultUnreachable, "connection refused")
	}
	free := s.Capacity()
	load := model.Load{"batch": {Cores: free.Cores, FreeCores: free.Least(h.now, time.Second)}}
	switch e := effect.(type) {
	case Describe:
		return Described{Site: e.Site, Fault: cut, Description: model.Description{Free: &free, Load: load, Partitions: []model.Partition{
			{Name: "batch", Shapes: []model.Shape{{Count: 1, Cores: free.Cores, OS: "Linux"}}},
		}}}
	case Poll:
		snapshot := model.Snapshot{Load: load, Free: &free, Exact: true}
		for _, b := range h.disk.Bids {
			if _, booked := s.Get(int64(b.ID)); booked || b.Site == e.Site && b.Terms == nil && !b.State.Final() {
				phase := model.PhaseWaiting
				if len(b.Lives) > 0 {
					phase = model.PhaseRunning
				}
				snapshot.Entries = append(snapshot.Entries, model.Entry{Handle: model.Handle{ID: b.ID.String()}, Tag: b.Tag, Phase: phase, Short: s.short})
			}
		}
		return Polled{Site: e.Site, Snapshot: snapshot, Fault: cut}
	case *SubmitBid:
		if e.Bid.Terms == nil {
			return nil
		}
		if _, _, ok := s.Repack(int64(e.Bid.ID), *e.Bid.Terms, calendar.Earliest); !ok {
			return Submitted{Bid: e.Bid.ID, Fault: fault(model.FaultBusy, "its calendar is full")}
		}
		if e.Bid.Hold > 0 {
			s.holds[int64(e.Bid.ID)] = h.now.Add(e.Bid.Hold)
		}
	case *CommitBid:
		if _, held := s.Get(int64(e.Bid.ID)); !held {
			return Committed{Bid: e.Bid.ID, Fault: fault(model.FaultRefused, "the hold has expired")}
		}
		delete(s.holds, int64(e.Bid.ID))
		return Committed{Bid: e.Bid.ID}
	case *CancelBid:
		if !s.down {
			s.Remove(int64(e.Bid.ID))
			delete(s.holds, int64(e.Bid.ID))
		}
		return BidCancelled{Bid: e.Bid.ID, Handle: e.Bid.Handle, Fault: cut}
	}
	return nil
}

// fill books cores for somebody else, behind the broker's back.
func (h *rig) fill(site string, cores int, spec model.Spec) {
	s := h.signers[site]
	s.Put(calendar.Booking{ID: -int64(len(s.Bookings()) + 1), Terms: model.Terms{Cores: cores, Length: spec.Limit(), Window: spec.Window}, Start: spec.Window.Earliest})
}

func (h *rig) stop(site string) {
	h.signers[site].down = true
	h.step(LinkLost{Site: site, Fault: fault(model.FaultUnreachable, "connection refused")})
}

// firmly returns a request for so many cores for an hour, two hours ahead, that is refused if its odds are short.
func (h *rig) firmly(cores int) model.Spec {
	spec := h.at(2 * time.Hour)
	spec.Request.Tasks, spec.BestEffort, spec.Confidence = cores, false, 0.95
	return spec
}

// contracts lists a slot's as "site:state".
func (h *rig) contracts(id model.SlotID) string {
	var all []string
	for _, c := range h.slot(id).Promise.Contracts {
		all = append(all, c.Site+":"+string(c.State))
	}
	return strings.Join(all, " ")
}

// told lists the details of the events of a kind.
func (h *rig) told(kind model.EventKind) string {
	var details []string
	for _, e := range h.disk.Events {
		if e.Kind == kind {
			details = append(details, strings.TrimSpace(string(e.Breach)+" "+e.Detail))
		}
	}
	return strings.Join(details, "\n")
}

func (h *rig) wantTold(kind model.EventKind, part string) {
	h.Helper()
	if told := h.told(kind); !strings.Contains(told, part) {
		h.Fatalf("no %s event says %q; there are:\n%s", kind, part, told)
	}
}

// total sums the ledger's lines for a site.
func (h *rig) total(site string) (sum model.Charge) {
	for _, c := range h.disk.Charges {
		if c.Site == site {
			sum.Used, sum.Idle, sum.Cost, sum.Penalty = sum.Used.Plus(c.Used), sum.Idle.Plus(c.Idle), sum.Cost+c.Cost, sum.Penalty+c.Penalty
		}
	}
	return sum
}
