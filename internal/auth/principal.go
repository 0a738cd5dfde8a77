// Package auth finds out who is calling, keeps callers to their limits, and records what they did.
package auth

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// Role is what a caller may do.
type Role string

// The roles.
const (
	User     Role = "user"     // sees and touches only their own
	Operator Role = "operator" // also everybody's, and the broker itself
	Peer     Role = "peer"     // another broker, which may do what a user may
)

// ParseRole reads a role's name.
func ParseRole(s string) (Role, error) {
	if r := Role(s); r == User || r == Operator || r == Peer {
		return r, nil
	}
	return "", model.Invalidf("role %q: want user, operator or peer", s)
}

// Principal is who is calling.
type Principal struct {
	User string
	Role Role
	// Remote is set for callers over the network.
	Remote bool
	// Token is the id of the token that was shown, if it is one of the broker's own.
	Token string
	// Until is when that expires, or for one who signed in at the provider, the session. It is zero for never.
	Until time.Time
}

// Local is whoever reaches the broker's Unix socket.
var Local = Principal{User: model.LocalUser, Role: Operator}

// ErrForbidden is wrapped by the errors of those who are known, and may not do what they ask.
var ErrForbidden = errors.New("not allowed")

var userName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,127}$`)

// CheckUser checks the name of a user on the network. One that passes is safe in a path and in a log.
func CheckUser(name string) error {
	switch {
	case strings.EqualFold(name, model.LocalUser):
		return model.Invalidf("the user name %q is kept for the broker's own account; choose another", name)
	case !userName.MatchString(name):
		return model.Invalidf("the user name %.140q: want at most 128 letters, digits and _.@+-, beginning with a letter, a digit or _", name)
	}
	return nil
}

type principalKey struct{}

// With returns a context in which p is calling.
func With(ctx context.Context, p Principal) context.Context {
	if act, ok := ctx.Value(actKey{}).(*client.Act); ok {
		act.User, act.Token = p.User, p.Token
	}
	return context.WithValue(ctx, principalKey{}, p)
}

// From returns who is calling. Its User is empty if nobody has signed in.
func From(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}

// As serves every request as p's.
func As(p Principal, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, r.WithContext(With(r.Context(), p))) })
}
