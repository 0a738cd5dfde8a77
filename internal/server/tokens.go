package server

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

func (s *server) accessRoutes(api huma.API) {
	tokens := auth.Tokens{Store: s.daemon.Store()}
	route(api, created(operation(http.MethodPost, "/tokens", "createToken", "Make a bearer token")),
		func(ctx context.Context, in *struct{ Body client.TokenRequest }) (client.NewToken, error) {
			return tokens.Create(ctx, auth.From(ctx), in.Body)
		})
	route(api, operation(http.MethodGet, "/tokens", "listTokens", "List the caller's tokens, or for an operator, everybody's"),
		func(ctx context.Context, _ *struct{}) (client.TokenList, error) {
			return tokens.List(ctx, auth.From(ctx))
		})
	route(api, operation(http.MethodDelete, "/tokens/{token}", "revokeToken", "Revoke a token, and all that were made with it"),
		func(ctx context.Context, in *struct {
			ID string `path:"token" doc:"Its id"`
		}) (client.Token, error) {
			return tokens.Revoke(ctx, auth.From(ctx), in.ID)
		})
	route(api, operation(http.MethodGet, "/caller", "getCaller", "Tell who is calling, with their quotas"), s.caller)
	route(api, operation(http.MethodGet, "/audit", "getAudit", "Read the audit trail, newest first"), s.audit)
}

func (s *server) caller(ctx context.Context, _ *struct{}) (caller client.Caller, err error) {
	p := auth.From(ctx)
	if caller = (client.Caller{User: p.User, Role: string(p.Role)}); p.Token != "" {
		caller.Token = &p.Token
	}
	if !p.Until.IsZero() {
		caller.ExpiresAt = &p.Until
	}
	caller.Quotas, err = s.daemon.Quotas(ctx, p.User)
	return caller, err
}

func (s *server) audit(ctx context.Context, in *struct {
	User  string    `query:"user" doc:"For an operator; default: everybody"`
	Since time.Time `query:"since"`
	Until time.Time `query:"until" doc:"For the next page, the time of the last act"`
	Limit int       `query:"limit" default:"100" minimum:"1" maximum:"10000"`
}) (client.AuditTrail, error) {
	f := store.Filter{Owner: owner(ctx), Since: in.Since, Until: in.Until, Limit: in.Limit}
	if in.User == "" && auth.From(ctx).Role == auth.Operator {
		f.Owner = model.Anyone
	}
	acts, err := s.daemon.Store().Acts(ctx, f)
	return client.AuditTrail{Acts: acts}, err
}
