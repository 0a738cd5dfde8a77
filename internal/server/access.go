package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
)

// owner returns the user who is calling.
func owner(ctx context.Context) string { return auth.From(ctx).User }

// roleKey marks, in the OpenAPI document, an operation that needs a role.
const roleKey = "x-berth-role"

// operatorOnly keeps an operation for operators.
func operatorOnly(op huma.Operation) huma.Operation {
	op.Extensions = map[string]any{roleKey: auth.Operator}
	return op
}

// admit stands before every operation, and before its input is read.
func admit(api huma.API) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		switch p := auth.From(ctx.Context()); {
		case p.User == "":
			_ = huma.WriteErr(api, ctx, http.StatusUnauthorized, "a bearer token is needed")
		case ctx.Operation().Extensions[roleKey] != nil && p.Role != auth.Operator:
			_ = huma.WriteErr(api, ctx, http.StatusForbidden, "only an operator can do that")
		default:
			next(ctx)
		}
	}
}

func (s *server) accessRoutes(api huma.API) {
	tokens := auth.Tokens{Store: s.daemon.Store()}
	create := operation(http.MethodPost, "/tokens", "createToken", "Make a bearer token")
	create.DefaultStatus = http.StatusCreated
	route(api, create, func(ctx context.Context, in *struct{ Body client.TokenRequest }) (client.NewToken, error) {
		return tokens.Create(ctx, auth.From(ctx), in.Body)
	})
}
