package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
)

// TagPath is the input of the routes under /peer/jobs/{tag}.
type TagPath struct {
	Tag string `path:"tag" maxLength:"100"`
}

func (s *server) peerRoutes(api huma.API) {
	op := func(method, path, id, summary string) huma.Operation {
		return only(auth.Peer, operation(method, "/peer"+path, id, summary))
	}
	route(api, op(http.MethodGet, "/offer", "getPeerOffer", "Sum up what is lent to the caller"),
		func(ctx context.Context, _ *struct{}) (client.PeerOffer, error) {
			return s.daemon.PeerOffer(ctx, owner(ctx))
		})
	hand := refusable(api, created(op(http.MethodPost, "/jobs", "handOver", "Hand a job over")))
	hand.MaxBodyBytes = maxSubmission
	route(api, hand, func(ctx context.Context, in *struct{ Body client.Handing }) (client.Handover, error) {
		view, err := s.daemon.TakeHandover(ctx, owner(ctx), in.Body)
		auth.Did(ctx, view.ID)
		return view, err
	})
	route(api, op(http.MethodGet, "/jobs/{tag}", "getHandover", "Tell what has become of a job"), func(ctx context.Context, in *struct {
		TagPath
		Unless client.JobState `query:"unless" doc:"While it is in this state, wait a few seconds"`
	}) (client.Handover, error) {
		return s.daemon.Handover(ctx, owner(ctx), in.Tag, in.Unless)
	})
	route(api, op(http.MethodPost, "/jobs/{tag}/withdraw", "withdrawHandover", "Take a job back unless it has started, and remember that"),
		func(ctx context.Context, in *TagPath) (client.Withdrawal, error) {
			return s.daemon.Withdraw(ctx, owner(ctx), in.Tag)
		})
	route(api, op(http.MethodDelete, "/jobs/{tag}/files", "dropHandoverFiles", "Remove the files of a job that has ended"),
		func(ctx context.Context, in *TagPath) (client.Handover, error) {
			return s.daemon.DropHandedFiles(ctx, owner(ctx), in.Tag)
		})
}
