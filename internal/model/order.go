package model

import (
	"slices"
	"time"
)

// Order is what a user asks for in one go: a job, or slots that are booked together or not at all.
type Order struct {
	Job   *Spec       `json:"job,omitzero"`
	Slots []SlotOrder `json:"slots,omitzero"`
}

// SlotOrder is one slot of an order.
type SlotOrder struct {
	Name  string  `json:"name,omitzero"`
	Parts []*Spec `json:"parts"`
}

// Wanted returns the slots that the order needs. A job is the one part of its own.
func (o Order) Wanted() []SlotOrder {
	if o.Job != nil {
		return []SlotOrder{{Parts: []*Spec{o.Job}}}
	}
	return o.Slots
}

// With returns the order as an offer for one of its slots would have it. All of its slots move
// together, and take the lower odds.
func (o Order) With(slot int, offer Offer) Order {
	asked, offered := o.Wanted()[slot].Parts[0], offer.Parts[0]
	delay := offered.Window.Latest.Sub(asked.Window.Latest)
	slots := slices.Clone(o.Wanted())
	for i := range slots {
		slots[i].Parts = slices.Clone(slots[i].Parts)
		for k, part := range slots[i].Parts {
			part = new(*part)
			part.Window, part.Confidence = part.Window.Shift(delay), offered.Confidence
			if i == slot {
				part.Request = offer.Parts[k].Request
			}
			slots[i].Parts[k] = part
		}
	}
	if o.Job != nil {
		return Order{Job: slots[0].Parts[0]}
	}
	return Order{Slots: slots}
}

// QuotedOrder is an order that has been quoted, and may be accepted for a while.
type QuotedOrder struct {
	Order
	// Key is the idempotency key that accepting uses, so that it books once.
	Key       string    `json:"key"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Holder returns the spec of a holder of the machines that a job asks for.
func (s *Spec) Holder() *Spec {
	h := *s
	h.Hold, h.Command, h.WaitFor, h.Retries = true, nil, "", 0
	h.Pool, h.After, h.Array, h.Parent, h.Task = "", nil, nil, 0, 0
	h.Inputs, h.InputBytes, h.Outputs = nil, 0, nil
	h.Downloads, h.Uploads, h.StoreEnv = nil, nil, nil
	if script := s.Script; script != nil {
		// A signal or a requeue is for the script, and would end the slot.
		directives := slices.DeleteFunc(slices.Clone(script.Directives), func(d Directive) bool { return d.Name == "signal" || d.Name == "requeue" })
		h.Script = &Script{Dialect: script.Dialect, Names: script.Names, Comment: script.Comment, Directives: directives, CallsSrun: script.CallsSrun}
	}
	return &h
}
