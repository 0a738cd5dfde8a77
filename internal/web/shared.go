package web

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"golang.org/x/oauth2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
)

const (
	sessionCookie = "berth-session" // holds a bearer token
	flowCookie    = "berth-flow"    // holds the state and the verifier of a sign-in at the provider
)

// door is the way into the dashboard of a shared broker.
type door struct {
	api  http.Handler
	gate *auth.Gate
}

// Shared returns the dashboard of a shared broker. api must stand behind the gate.
func Shared(api http.Handler, gate *auth.Gate) http.Handler {
	d := door{api, gate}
	mux := routes(func(w http.ResponseWriter, r *http.Request) *visit {
		token := auth.Bearer(r)
		if cookie, err := r.Cookie(sessionCookie); err == nil {
			token = cookie.Value
		}
		if _, err := gate.Identify(r.Context(), token); err != nil {
			d.ask(w, r, "")
			return nil
		}
		return d.as(token, r)
	})
	mux.HandleFunc("GET /sign-in", func(w http.ResponseWriter, r *http.Request) { d.ask(w, r, "") })
	mux.HandleFunc("POST /sign-in", func(w http.ResponseWriter, r *http.Request) {
		d.admit(w, r, strings.TrimSpace(r.PostFormValue("token")))
	})
	mux.HandleFunc("GET /sign-in/provider", d.sendToProvider)
	mux.HandleFunc("GET /sign-in/callback", d.takeFromProvider)
	mux.HandleFunc("POST /sign-out", d.signOut)
	return protect(mux)
}

func (d door) as(token string, r *http.Request) *visit {
	c, _ := client.Remote(client.Server{URL: "http://localhost", Token: client.StaticToken(token), Transport: inside{d.api, r.RemoteAddr}}) // a good URL
	v := newVisit(c, r)
	v.Shared = true
	return v
}

func (d door) ask(w http.ResponseWriter, r *http.Request, trouble string) {
	type form struct {
		Provider bool
		Trouble  string
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	_ = show(newVisit(nil, r), w, http.StatusUnauthorized, "signin", "Sign in", "-", form{d.gate.Settings().OIDC.Issuer != "", trouble})
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string) {
	cookie := &http.Cookie{Name: name, Value: value, Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

// admit trades what a person has shown for a token of the session's own, which signing out revokes.
func (d door) admit(w http.ResponseWriter, r *http.Request, shown string) {
	token, err := d.as(shown, r).CreateToken(r.Context(), client.TokenRequest{Seconds: d.gate.Settings().OIDC.Session.Seconds()})
	if err != nil {
		d.ask(w, r, strings.TrimSuffix(err.Error(), "; berth login signs you in"))
		return
	}
	setCookie(w, r, sessionCookie, token.Secret)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (d door) signOut(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(sessionCookie); err == nil {
		v := d.as(cookie.Value, r)
		if who, err := v.Caller(r.Context()); err == nil && who.Token != nil {
			_, _ = v.RevokeToken(r.Context(), *who.Token) // or else it expires
		}
	}
	setCookie(w, r, sessionCookie, "")
	http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
}

func (d door) flow(r *http.Request) (*oauth2.Config, error) {
	how := d.gate.SignIn(r.Context())
	if how.Issuer == nil {
		return nil, errors.New("this broker has no provider")
	}
	provider, err := d.gate.Discover(r.Context())
	if err != nil {
		return nil, errors.New("the provider can't be reached; try again")
	}
	scheme := "https"
	if host, _, _ := strings.Cut(r.Host, ":"); r.TLS == nil && client.Loopback(host) {
		scheme = "http"
	}
	flow := &oauth2.Config{ClientID: *how.ClientID, Endpoint: provider.Endpoint(), Scopes: how.Scopes, RedirectURL: scheme + "://" + r.Host + "/sign-in/callback"}
	flow.Endpoint.AuthStyle = oauth2.AuthStyleInParams // it has no secret
	return flow, nil
}

func (d door) sendToProvider(w http.ResponseWriter, r *http.Request) {
	flow, err := d.flow(r)
	if err != nil {
		d.ask(w, r, err.Error())
		return
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	setCookie(w, r, flowCookie, state+"."+verifier)
	http.Redirect(w, r, flow.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
}

func (d door) takeFromProvider(w http.ResponseWriter, r *http.Request) {
	var state, verifier string
	if cookie, err := r.Cookie(flowCookie); err == nil {
		state, verifier, _ = strings.Cut(cookie.Value, ".")
	}
	setCookie(w, r, flowCookie, "")
	flow, err := d.flow(r)
	if err == nil && (state == "" || r.FormValue("state") != state || r.FormValue("code") == "") {
		err = errors.New("the provider did not sign you in; try again")
	}
	var token *oauth2.Token
	if err == nil {
		token, err = flow.Exchange(r.Context(), r.FormValue("code"), oauth2.VerifierOption(verifier))
	}
	if err != nil {
		d.ask(w, r, err.Error())
		return
	}
	id, _ := token.Extra("id_token").(string)
	d.admit(w, r, id)
}
