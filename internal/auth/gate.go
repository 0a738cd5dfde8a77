package auth

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/berth/berth/client"
)

// Gate stands before all that is served to the network.
type Gate struct{ Tokens Tokens }

// Guard lets through only those who show a valid bearer token. [From] tells next who they are.
func (g *Gate) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		p, err := g.Tokens.check(r.Context(), secret)
		if _, ok := errors.AsType[refused](err); ok || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			Problem(w, http.StatusUnauthorized, client.ProblemSignIn, "a valid bearer token is needed")
		} else if err != nil {
			Problem(w, http.StatusServiceUnavailable, "", "the token can't be checked now; try again")
		} else {
			next.ServeHTTP(w, r.WithContext(With(r.Context(), p)))
		}
	})
}

// Problem answers with an RFC 9457 problem. kind is its type, or empty if the status says it all.
func Problem(w http.ResponseWriter, status int, kind, detail string) {
	if kind == "" {
		kind = "about:blank"
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // the caller may have gone
		Title string `json:"title"`
		client.Error
	}{http.StatusText(status), client.Error{Type: kind, Status: status, Detail: detail}})
}
