package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

type ownerKey struct{}

// owner returns whose records a request is about. That is its caller, unless the caller is an operator.
func owner(ctx context.Context) string {
	other, _ := ctx.Value(ownerKey{}).(string)
	return cmp.Or(other, auth.From(ctx).User)
}

// Whose is the input of the routes at which an operator may name another user. [owner] reads it.
type Whose struct {
	User string `query:"user" doc:"For an operator: whose, or * for everybody's; default: the caller's"`
}

// roleKey marks, in the OpenAPI document, an operation that needs a role.
const roleKey = "x-berth-role"

// only keeps an operation for a role, and for operators.
func only(role auth.Role, op huma.Operation) huma.Operation {
	op.Extensions = map[string]any{roleKey: role}
	return op
}

// admit stands before every operation, and before its input is read. It alone decides whose records are meant.
func (s *server) admit(ctx huma.Context, next func(huma.Context)) {
	p, op := auth.From(ctx.Context()), ctx.Operation()
	role, _ := op.Extensions[roleKey].(auth.Role)
	var whose string
	for _, param := range op.Parameters {
		if param.In == "query" && param.Name == "user" {
			whose = ctx.Query("user")
		}
	}
	// An operator may see and end what is another's. What would run as that user is left to them.
	if id := ctx.Param("id"); id != "" && p.Role == auth.Operator && (op.Method == http.MethodGet || strings.HasSuffix(op.Path, "/cancel")) {
		whose, _ = s.daemon.OwnerOf(ctx.Context(), id) // the request then fails for the same reason
	}
	_, w := humago.Unwrap(ctx)
	size, _ := strconv.ParseInt(ctx.Header("Content-Length"), 10, 64)
	switch other := whose != "" && whose != p.User; {
	case p.User == "":
		auth.Problem(w, http.StatusUnauthorized, client.ProblemSignIn, "a bearer token is needed")
	case p.Role != auth.Operator && (other || role != "" && role != p.Role):
		auth.Problem(w, http.StatusForbidden, client.ProblemForbidden, "that needs the role "+string(cmp.Or(role, auth.Operator)))
	case op.MaxBodyBytes > 0 && size > op.MaxBodyBytes:
		auth.Problem(w, http.StatusRequestEntityTooLarge, client.ProblemTooLarge, "the body is too large: want at most "+model.FormatSize(op.MaxBodyBytes))
	case other:
		auth.Did(ctx.Context(), "of "+whose)
		next(huma.WithValue(ctx, ownerKey{}, whose))
	default:
		next(ctx)
	}
}

func created(op huma.Operation) huma.Operation {
	op.DefaultStatus = http.StatusCreated
	return op
}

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
