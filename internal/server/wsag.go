package server

import (
	"cmp"
	"context"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
)

const xmlType = "application/xml"

// OfferInput is a WS-Agreement offer, with what it can't say itself.
type OfferInput struct {
	File      string `query:"file" default:"offer.xml" doc:"Its name, for messages"`
	SubmitDir string `query:"submit_dir" doc:"An absolute path on the broker's machine; default: the home folder"`
	Zone      string `query:"zone" doc:"The time zone of the times that name none; default: the broker's"`
	Key       string `query:"idempotency_key" maxLength:"200"`
	RawBody   []byte `contentType:"application/xml"`
}

// xmlReply is a response that is an XML document.
type xmlReply struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (s *server) wsagRoutes(api huma.API) {
	xmlRoute(api, operation(http.MethodGet, "/agreements/template", "getAgreementTemplate", "Write what can be asked for as a WS-Agreement template"),
		func(ctx context.Context, _ *struct{}) ([]byte, error) {
			return s.daemon.AgreementTemplate(ctx, owner(ctx))
		})
	xmlRoute(api, operation(http.MethodGet, "/agreements/{id}/xml", "getAgreementXML", "Write an agreement, or a contract, as WS-Agreement"),
		func(ctx context.Context, in *AgreementPath) ([]byte, error) {
			return s.daemon.AgreementDocument(ctx, owner(ctx), in.ID)
		})

	offer := operation(http.MethodPost, "/agreements", "takeOffer", "Submit the job, or book the slot, of a WS-Agreement offer")
	offer.DefaultStatus, offer.MaxBodyBytes = http.StatusCreated, maxSubmission
	route(api, refusable(api, offer), func(ctx context.Context, in *OfferInput) (client.Booking, error) {
		home, _ := os.UserHomeDir() // without one, the error is that of an empty submit_dir
		return s.daemon.TakeOffer(ctx, owner(ctx), client.JobSpec{
			Script: &client.Script{Name: in.File, Content: in.RawBody}, SubmitDir: cmp.Or(in.SubmitDir, home), Zone: in.Zone, Key: in.Key,
		})
	})
}

// xmlRoute registers an operation that answers with one XML document.
func xmlRoute[In any](api huma.API, op huma.Operation, handle func(context.Context, *In) ([]byte, error)) {
	op.Responses = map[string]*huma.Response{
		"200": {Description: "OK", Content: map[string]*huma.MediaType{xmlType: {Schema: &huma.Schema{Type: huma.TypeString}}}},
	}
	huma.Register(api, op, func(ctx context.Context, in *In) (*xmlReply, error) {
		document, err := handle(ctx, in)
		if err != nil {
			return nil, problem(err)
		}
		return &xmlReply{xmlType, document}, nil
	})
}
