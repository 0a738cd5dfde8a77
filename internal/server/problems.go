package server

import (
	"errors"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// problem turns an error into an RFC 9457 problem.
func problem(err error) *huma.ErrorModel {
	p := &huma.ErrorModel{Status: http.StatusInternalServerError, Detail: err.Error()}
	_, invalid := errors.AsType[*model.InvalidError](err)
	_, noQueue := errors.AsType[*model.NoQueueError](err)
	_, short := errors.AsType[*daemon.OddsError](err)
	limit, large := errors.AsType[*http.MaxBytesError](err)
	switch {
	case short:
		p.Status, p.Type = http.StatusConflict, client.ProblemOdds
	case invalid:
		p.Status, p.Type = http.StatusBadRequest, client.ProblemInvalid
	case noQueue:
		p.Status, p.Type = http.StatusConflict, client.ProblemNoQueue
	case errors.Is(err, model.ErrNotFound):
		p.Status, p.Type = http.StatusNotFound, client.ProblemNotFound
	case errors.Is(err, auth.ErrForbidden):
		p.Status, p.Type = http.StatusForbidden, client.ProblemForbidden
	case errors.Is(err, daemon.ErrStopping):
		p.Status, p.Type = http.StatusServiceUnavailable, client.ProblemStopping
	case store.Passing(err):
		p.Status = http.StatusServiceUnavailable
	case large:
		p.Status, p.Type = http.StatusRequestEntityTooLarge, client.ProblemTooLarge
		p.Detail = "the body is too large: want at most " + model.FormatSize(limit.Limit)
	case errors.Is(err, archive.ErrTooLarge):
		p.Status, p.Type = http.StatusRequestEntityTooLarge, client.ProblemTooLarge
	}
	p.Title = http.StatusText(p.Status)
	return p
}

// spellOut makes a request that breaks the OpenAPI document look like any other that is invalid.
func spellOut(_ huma.Context, _ string, body any) (any, error) {
	if p, ok := body.(*huma.ErrorModel); ok && p.Status == http.StatusRequestEntityTooLarge {
		p.Type = client.ProblemTooLarge
	} else if ok && len(p.Errors) > 0 && p.Status < http.StatusInternalServerError {
		p.Type = client.ProblemInvalid
		for _, e := range p.Errors {
			e.Value = nil // it may be all of a body, with a secret in it
			p.Detail += "; " + e.Location + ": " + e.Message
		}
	}
	return body, nil
}

// Refusal is a problem that may come with offers.
type Refusal struct {
	huma.ErrorModel
	Probability *float64       `json:"probability,omitempty" doc:"With short odds, what they are"`
	Offers      []client.Offer `json:"offers,omitzero" doc:"With short odds, what can be had instead"`
}

// refusable documents that an operation may answer with a Refusal.
func refusable(api huma.API, op huma.Operation) huma.Operation {
	schema := api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Refusal](), true, "")
	op.Responses = map[string]*huma.Response{
		"default": {Description: "Error", Content: map[string]*huma.MediaType{"application/problem+json": {Schema: schema}}},
	}
	return op
}
