package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Claims are those of an ID token.
type Claims struct {
	Issuer   string   `json:"iss"`
	Audience string   `json:"aud"`
	Subject  string   `json:"sub"`
	IssuedAt int64    `json:"iat"`
	Expiry   int64    `json:"exp"`
	Groups   []string `json:"groups,omitempty"`
}

// Provider stands in for a provider of OpenID Connect, whose one client is "berth". Whoever comes to sign in
// is at once the one who was last given to [Provider.Approve].
type Provider struct {
	URL string

	signer   jose.Signer
	approved atomic.Pointer[string]
}

// NewProvider starts one that ends with the test.
func NewProvider(tb testing.TB) *Provider {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(tb, err)
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	p := &Provider{URL: server.URL}
	p.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	must(tb, err)
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), Algorithm: "ES256", Use: "sig"}}})
	must(tb, err)

	say := func(pattern string, text func() string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, text())
		})
	}
	say("GET /.well-known/openid-configuration", func() string {
		return fmt.Sprintf(`{"issuer": "%s", "jwks_uri": "%[1]s/keys", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token",
			"device_authorization_endpoint": "%[1]s/device", "id_token_signing_alg_values_supported": ["ES256"]}`, p.URL)
	})
	say("GET /keys", func() string { return string(keys) })
	say("POST /device", func() string {
		return fmt.Sprintf(`{"device_code": "d", "user_code": "WXYZ-1234", "verification_uri": "%s/verify", "expires_in": 600, "interval": 1}`, p.URL)
	})
	say("POST /token", func() string {
		return fmt.Sprintf(`{"access_token": "a", "token_type": "Bearer", "id_token": %q}`, *p.approved.Load())
	})
	mux.HandleFunc("GET /authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {"c"}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	})
	return p
}

// Claims returns those of a good token for a user.
func (p *Provider) Claims(user string, groups ...string) Claims {
	now := time.Now()
	return Claims{Issuer: p.URL, Audience: "berth", Subject: user, IssuedAt: now.Unix(), Expiry: now.Add(10 * time.Minute).Unix(), Groups: groups}
}

// Sign returns an ID token.
func (p *Provider) Sign(tb testing.TB, claims Claims) string {
	tb.Helper()
	payload, err := json.Marshal(claims)
	must(tb, err)
	signed, err := p.signer.Sign(payload)
	must(tb, err)
	token, err := signed.CompactSerialize()
	must(tb, err)
	return token
}

// Approve says who signs in next.
func (p *Provider) Approve(tb testing.TB, claims Claims) {
	tb.Helper()
	p.approved.Store(new(p.Sign(tb, claims)))
}
