package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
)

func (s *server) siteRoutes(api huma.API) {
	route(api, operation(http.MethodGet, "/sites", "listSites", "List the sites"),
		func(ctx context.Context, in *struct {
			Survey bool `query:"survey" doc:"First contact the sites that have not been seen lately"`
		}) (client.SiteList, error) {
			sites, err := s.daemon.Sites(ctx, owner(ctx), in.Survey)
			return client.SiteList{Sites: sites}, err
		})
	route(api, operation(http.MethodPost, "/sites/{name}/reconnect", "reconnectSite", "Contact a site now, whatever has failed before"),
		func(ctx context.Context, in *struct {
			Name string `path:"name"`
		}) (client.Site, error) {
			return s.daemon.Reconnect(ctx, owner(ctx), in.Name)
		})
}
