package faults

import (
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

// order is a job or a slot that a user wants. Its name is its key.
type order struct {
	node  *node
	spec  *model.Spec
	parts int    // of a booking
	in    *order // the booking that it is to run in
	after *order

	job       model.JobID // once it is acknowledged
	slot      model.SlotID
	cancelled bool // its user has tried to
	harmed    bool // a fault may rightly have ended it
}

func (w *world) planOrders() {
	for range 8 {
		w.after(w.within(faultsLast*3/4), w.home.order)
	}
	for range w.dice.IntN(3) {
		w.after(w.within(faultsLast), func() { w.lender.place(&order{spec: w.someJob()}) })
	}
}

func (w *world) someJob() *model.Spec {
	return &model.Spec{
		Request:  model.Request{Tasks: 1 + w.dice.IntN(6), Time: time.Duration(3+w.dice.IntN(15)) * time.Minute},
		Attended: w.oneIn(5), Retries: w.dice.IntN(6) / 4,
	}
}

func (w *world) someArray() *model.Spec {
	spec := w.someJob()
	spec.Request = model.Request{Tasks: 1 + w.dice.IntN(2), Time: 3 * time.Minute}
	spec.Array = &model.Array{IDs: []model.IDRange{{First: 1, Last: 1 + w.dice.IntN(40), Step: 1}}, Throttle: w.dice.IntN(3) * 3}
	if w.oneIn(6) {
		spec.Array.Apart, spec.Array.IDs[0].Last = true, 3
	}
	return spec
}

// timed gives a spec a set time, or a deadline.
func (n *node) timed(spec *model.Spec, fixed bool) *model.Spec {
	spec.Window.Latest, spec.Confidence, spec.BestEffort = n.clock().Add(2*time.Minute+n.within(40*time.Minute)), 0.9, n.oneIn(2)
	if spec.Policy = pick(n.world, model.TimedPolicies); fixed {
		spec.Window.Earliest = spec.Window.Latest
	}
	spec.Unattended = !spec.Attended && n.oneIn(4)
	return spec
}

// order makes one of any kind.
func (n *node) order() {
	o := &order{spec: n.someJob()}
	switch n.dice.IntN(10) {
	case 0:
		o.spec.Script = &model.Script{Restartable: true}
	case 1:
		if len(n.orders) > 0 {
			if other := pick(n.world, n.orders); other.node == n && other.parts == 0 {
				o.after = other
			}
		}
	case 2, 3:
		n.timed(o.spec, n.oneIn(2))
	case 4, 5:
		if o.spec = n.someArray(); n.oneIn(3) {
			o.spec.Pool = "pool"
		}
	case 6:
		o.spec.Pool = "pool"
	case 7:
		n.book()
		return
	}
	n.place(o)
}

func (n *node) book() {
	spec := &model.Spec{Request: model.Request{Tasks: 2 + n.dice.IntN(7), Time: 30 * time.Minute}}
	booking := &order{spec: n.timed(spec, true).Holder(), parts: 1 + n.dice.IntN(3)/2}
	if booking.parts == 1 && n.oneIn(2) {
		booking.spec.Request.Tasks, booking.spec.Split = 6+n.dice.IntN(8), model.SplitAnywhere
	}
	n.place(booking)
	for range n.dice.IntN(4) {
		guest := &order{spec: n.someJob(), in: booking}
		if guest.spec.Request.Tasks = 1 + n.dice.IntN(2); n.oneIn(3) {
			guest.spec = n.someArray()
		}
		n.after(n.within(spec.Window.Latest.Sub(n.clock())+10*time.Minute), func() { n.place(guest) })
	}
}

func (n *node) place(o *order) {
	o.node, o.spec.Name = n, fmt.Sprint("o", len(n.orders)+1)
	n.orders = append(n.orders, o)
	n.log("%s is %+v, parts %d, request %+v, window %v, array %v", o.spec.Name, []bool{o.spec.Attended, o.spec.Unattended}, o.parts, o.spec.Request.Tasks, o.spec.Window, o.spec.Array)
	n.insist(o.submit)
	if n.oneIn(8) {
		n.after(n.within(30*time.Minute), func() { n.insist(o.cancel) })
	}
}

// insist asks the broker again and again, until it has answered.
func (n *node) insist(ask func(*process) (answered bool)) {
	if p := n.serving(); !n.gone && (p == nil || !ask(p)) {
		n.after(20*time.Second, func() { n.insist(ask) })
	}
}

func (o *order) submit(p *process) bool {
	name := o.spec.Name
	if p.disk.keys[name] == 0 {
		if err := o.handIn(p); !p.flush() || errors.Is(err, broker.ErrUndecided) {
			return false
		} else if err != nil {
			p.log("%s is refused: %v", name, err)
			return true
		}
	}
	o.job = p.disk.keys[name]
	o.slot = p.disk.jobs[o.job].shallow.Slot
	return true
}

func (o *order) handIn(p *process) error {
	if o.parts > 0 {
		_, err := p.engine.Book(p.clock(), broker.Booking{Key: o.spec.Name, Parts: []*model.Spec{o.spec, o.spec}[:o.parts]})
		return err
	}
	sub := broker.Submission{Key: o.spec.Name, Spec: o.spec}
	if o.in != nil {
		if o.spec.Slot = o.in.slot; o.spec.Slot == 0 {
			return errors.New("its slot is not booked")
		}
	}
	if o.after != nil && o.after.job != 0 {
		o.spec.After, sub.Outcomes = []model.JobID{o.after.job}, broker.Outcomes{o.after.job: p.disk.jobs[o.after.job].shallow.State}
	}
	_, err := p.engine.Submit(p.clock(), sub)
	return err
}

func (o *order) cancel(p *process) bool {
	if o.job == 0 {
		return true
	}
	p.log("%s is cancelled", o.spec.Name)
	if o.cancelled = true; o.parts > 0 {
		p.engine.Release(p.clock(), o.slot)
	} else {
		p.engine.Cancel(p.clock(), o.job)
	}
	return p.flush()
}
