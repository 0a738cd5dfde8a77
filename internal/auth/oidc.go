package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
)

// provider is that of OpenID Connect. It is first asked when somebody signs in, so that a broker starts without it.
type provider struct {
	mu     sync.Mutex
	issuer string
	found  *oidc.Provider
}

// Discover returns the provider in the settings.
func (g *Gate) Discover(ctx context.Context) (*oidc.Provider, error) {
	return g.provider.discover(ctx, g.Settings().OIDC.Issuer)
}

func (p *provider) discover(ctx context.Context, issuer string) (*oidc.Provider, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.issuer != issuer {
		found, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Timeout: 10 * time.Second}), issuer)
		if err != nil {
			return nil, err
		}
		p.issuer, p.found = issuer, found
	}
	return p.found, nil
}

// check returns whose an ID token is.
func (p *provider) check(ctx context.Context, settings config.OIDC, raw string) (Principal, error) {
	found, err := p.discover(ctx, settings.Issuer)
	if err != nil {
		return Principal{}, err
	}
	token, err := found.Verifier(&oidc.Config{ClientID: settings.ClientID}).Verify(ctx, raw)
	var claims map[string]json.RawMessage
	if err != nil || token.Claims(&claims) != nil {
		return Principal{}, refused("the token is neither this server's nor a valid ID token of " + settings.Issuer)
	}
	who := Principal{Role: User, Remote: true, Until: token.IssuedAt.Add(settings.Session)}
	var groups []string
	_ = json.Unmarshal(claims[settings.GroupsClaim], &groups) // without the claim there are none
	in := func(wanted []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(wanted, group) })
	}
	switch {
	case json.Unmarshal(claims[settings.UserClaim], &who.User) != nil || CheckUser(who.User) != nil:
		return Principal{}, refused(fmt.Sprintf("the ID token's claim %s will not do as a user's name", settings.UserClaim))
	case settings.UserClaim == "email" && string(claims["email_verified"]) != "true":
		return Principal{}, refused("the provider has not verified your e-mail address")
	case !time.Now().Before(who.Until):
		return Principal{}, refused("the session is over")
	case in(settings.Operators):
		who.Role = Operator
	case len(settings.Users) > 0 && !in(settings.Users):
		return Principal{}, refused(who.User + " is in none of the groups that may use this server")
	}
	return who, nil
}

// SignIn returns how to sign in at the provider.
func (g *Gate) SignIn(ctx context.Context) client.SignIn {
	settings, how := g.Settings().OIDC, client.SignIn{Scopes: []string{}}
	if settings.Issuer == "" {
		return how
	}
	how = client.SignIn{Issuer: &settings.Issuer, ClientID: &settings.ClientID, Scopes: []string{oidc.ScopeOpenID, "profile", "email"}}
	// Some providers tell the groups only if they are asked, and others refuse a scope that they lack.
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if found, err := g.Discover(ctx); err == nil && found.Claims(&offered) == nil && slices.Contains(offered.Scopes, settings.GroupsClaim) {
		how.Scopes = append(how.Scopes, settings.GroupsClaim)
	}
	return how
}
