package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
)

func (s *server) eventRoutes(api huma.API) {
	route(api, operation(http.MethodGet, "/events", "listEvents", "List the events of all jobs and slots, oldest first"), func(ctx context.Context, in *struct {
		Whose
		After int64 `query:"after" minimum:"-1" doc:"The seq of the last that is known; 0 for the latest, and -1 for the first"`
		Limit int   `query:"limit" default:"100" minimum:"1" maximum:"1000"`
		Wait  bool  `query:"wait" doc:"If there is none, wait up to 30 s for one"`
	}) (client.Feed, error) {
		return s.daemon.Events(ctx, owner(ctx), client.FeedOptions{After: in.After, Limit: in.Limit, Wait: in.Wait})
	})
	route(api, operation(http.MethodGet, "/webhook-secret", "getWebhookSecret", "Tell what the caller's webhooks are signed with"),
		func(ctx context.Context, _ *struct{}) (client.WebhookSecret, error) {
			return s.daemon.WebhookSecret(owner(ctx))
		})
}
