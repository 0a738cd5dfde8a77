package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
)

// recheck is how soon a stream ends after its token was revoked.
const recheck = 30 * time.Second

// Gate stands before all that is served to the network.
type Gate struct {
	Tokens   Tokens
	Settings func() *config.Config

	provider       provider
	users, callers limiter // the latter are those who were not believed, by address
}

// Identify returns whose a bearer token is: one of the broker's own, or an ID token of the provider.
func (g *Gate) Identify(ctx context.Context, secret string) (Principal, error) {
	oidc := g.Settings().OIDC
	switch {
	case secret == "":
		return Principal{}, refused("a bearer token is needed")
	case oidc.Issuer != "" && !strings.HasPrefix(secret, tokenPrefix):
		return g.provider.check(ctx, oidc, secret)
	}
	return g.Tokens.check(ctx, secret)
}

// Bearer returns the token that a request shows, or "". Programs that know only passwords may give it as one.
func Bearer(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// Guard lets through only those who show a valid bearer token, and keeps them to their limits. [From] tells
// next who they are.
func (g *Gate) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret := Bearer(r)
		p, err := g.Identify(r.Context(), secret)
		if why, ok := errors.AsType[refused](err); ok {
			g.refuse(w, r, why)
			return
		} else if err != nil {
			Problem(w, http.StatusServiceUnavailable, "", "the token can't be checked now; try again")
			return
		}
		limits := g.Settings().Limits
		leave, ok := g.users.enter(p.User, limits.Rate, limits.Concurrent)
		if !ok {
			tooFast(w, fmt.Sprintf("you may make %d requests a second, and have %d under way; slow down", limits.Rate, limits.Concurrent))
			return
		}
		defer leave()
		ctx, cancel := context.WithCancel(With(r.Context(), p))
		defer cancel()
		if p.Token != "" {
			defer time.AfterFunc(recheck, func() { g.watch(ctx, secret, cancel) }).Stop()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// watch ends a long request once its token is no longer good.
func (g *Gate) watch(ctx context.Context, secret string, end func()) {
	for ctx.Err() == nil {
		if _, err := g.Tokens.check(ctx, secret); errors.As(err, new(refused)) {
			end()
		}
		select {
		case <-ctx.Done():
		case <-time.After(recheck):
		}
	}
}

// strangerRate is how many refusals a second one address gets, and so adds to the audit trail.
const strangerRate = 100

func (g *Gate) refuse(w http.ResponseWriter, r *http.Request, why refused) {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	leave, ok := g.callers.enter(host, strangerRate, strangerRate)
	if !ok {
		tooFast(w, "too many requests from your address have had no valid token; slow down")
		return
	}
	defer leave()
	w.Header().Set("WWW-Authenticate", "Bearer")
	Problem(w, http.StatusUnauthorized, client.ProblemSignIn, string(why)+"; berth login signs you in")
}

func tooFast(w http.ResponseWriter, detail string) {
	w.Header().Set("Retry-After", "1")
	Problem(w, http.StatusTooManyRequests, client.ProblemTooFast, detail)
}

// Problem answers with an RFC 9457 problem. kind is its type, or empty if the status says it all.
func Problem(w http.ResponseWriter, status int, kind, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // the caller may have gone
		Title string `json:"title"`
		client.Error
	}{http.StatusText(status), client.Error{Type: cmp.Or(kind, "about:blank"), Status: status, Detail: detail}})
}
