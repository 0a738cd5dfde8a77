package server

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/model"
)

// SlotPath is the input of the routes under /slots/{id}.
type SlotPath struct {
	ID string `path:"id" example:"s17"`
}

// onSlot is onJob for a slot.
func onSlot[Out any](method func(context.Context, string, model.SlotID) (Out, error)) func(context.Context, *SlotPath) (Out, error) {
	return func(ctx context.Context, in *SlotPath) (out Out, err error) {
		id, err := model.ParseSlotID(in.ID)
		if err != nil {
			return out, err
		}
		return method(ctx, owner(ctx), id)
	}
}

func (s *server) slotRoutes(api huma.API) {
	order(api, operation(http.MethodPost, "/slots", "bookSlots", "Book a slot, or the slots of a vgDL file"), s.daemon.Book)
	order(api, operation(http.MethodPost, "/quotes", "quote", "Quote a job or a booking, without making it"), s.daemon.Quote)
	route(api, refusable(api, operation(http.MethodPost, "/quotes/{id}/accept", "acceptQuote", "Accept a quote")), func(ctx context.Context, in *struct {
		ID string `path:"id" example:"q17"`
	}) (client.Booking, error) {
		id, err := model.ParseQuoteID(in.ID)
		if err != nil {
			return client.Booking{}, err
		}
		return s.daemon.Accept(ctx, owner(ctx), id)
	})

	route(api, operation(http.MethodGet, "/slots", "listSlots", "List booked slots, newest first"), s.listSlots)
	route(api, operation(http.MethodGet, "/slots/{id}", "getSlot", "Show a slot"), onSlot(s.daemon.Slot))
	route(api, operation(http.MethodGet, "/slots/{id}/explanation", "explainSlot", "Show a slot with its history"), onSlot(s.daemon.ExplainSlot))
	route(api, operation(http.MethodPost, "/slots/{id}/cancel", "cancelSlot", "Release a slot, and cancel its jobs"), func(ctx context.Context, in *struct {
		SlotPath
		Only bool `query:"only" doc:"Leave the later occurrences of its series"`
	}) (client.Slot, error) {
		id, err := model.ParseSlotID(in.ID)
		if err != nil {
			return client.Slot{}, err
		}
		return s.daemon.Release(ctx, owner(ctx), id, in.Only)
	})
}

// order registers an operation that makes something of a spec.
func order[Out interface{ Made() string }](api huma.API, op huma.Operation, method func(context.Context, string, client.JobSpec) (Out, error)) {
	op.DefaultStatus, op.MaxBodyBytes = http.StatusCreated, maxSubmission
	route(api, refusable(api, op), func(ctx context.Context, in *struct {
		Key  string `header:"Idempotency-Key" maxLength:"200" doc:"In place of idempotency_key"`
		Body client.JobSpec
	}) (Out, error) {
		in.Body.Key = cmp.Or(in.Body.Key, in.Key)
		out, err := method(ctx, owner(ctx), in.Body)
		if err == nil {
			auth.Did(ctx, out.Made())
		}
		return out, err
	})
}
