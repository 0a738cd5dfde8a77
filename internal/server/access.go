package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/model"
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
