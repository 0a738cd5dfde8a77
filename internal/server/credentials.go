package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
)

func (s *server) credentialRoutes(api huma.API) {
	route(api, created(operation(http.MethodPost, "/credentials", "addCredential", "Add a credential for a site, or replace it")),
		func(ctx context.Context, in *struct{ Body client.NewCredential }) (client.Credential, error) {
			c, err := s.daemon.AddCredential(ctx, owner(ctx), in.Body)
			if err == nil {
				auth.Did(ctx, c.Name+" at "+c.Site)
			}
			return c, err
		})
	route(api, operation(http.MethodGet, "/credentials", "listCredentials", "List credentials, without their secrets"),
		func(ctx context.Context, _ *Whose) (client.CredentialList, error) {
			return s.daemon.Credentials(ctx, owner(ctx))
		})
	route(api, operation(http.MethodDelete, "/credentials/{site}/{name}", "removeCredential", "Remove a credential"),
		func(ctx context.Context, in *struct {
			Whose
			Site string `path:"site"`
			Name string `path:"name"`
		}) (client.Credential, error) {
			return s.daemon.RemoveCredential(ctx, owner(ctx), in.Site, in.Name)
		})
}
