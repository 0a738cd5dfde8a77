package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Token describes a bearer token, without its secret.
type Token struct {
	ID        string    `json:"id"`
	User      string    `json:"user"`
	Role      string    `json:"role" enum:"user,operator,peer"`
	State     string    `json:"state" enum:"active,expired,revoked"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewToken is a token as it is made, which is the only time that its secret is told.
type NewToken struct {
	Token
	Secret string `json:"token"`
}

// TokenRequest asks for a token.
type TokenRequest struct {
	User    string  `json:"user,omitempty" doc:"Default: the caller"`
	Role    string  `json:"role,omitempty" doc:"user, operator or peer; default: user"`
	Seconds float64 `json:"expires_in_seconds,omitempty" doc:"Default: 90 days, or as long as the caller may"`
}

// CreateToken makes a bearer token.
func (c *Client) CreateToken(ctx context.Context, want TokenRequest) (NewToken, error) {
	return post[NewToken](ctx, c, "/tokens", want)
}

// TokenList is some tokens, oldest first.
type TokenList struct {
	Tokens []Token `json:"tokens"`
}

// Tokens returns the caller's tokens, or for an operator, everybody's.
func (c *Client) Tokens(ctx context.Context) (TokenList, error) {
	return get[TokenList](ctx, c, "/tokens", nil)
}

// RevokeToken revokes a token, and all that were made with it.
func (c *Client) RevokeToken(ctx context.Context, id string) (Token, error) {
	return call[Token](ctx, c, http.MethodDelete, "/tokens/"+url.PathEscape(id), nil)
}

// Caller is who the broker takes its caller for.
type Caller struct {
	User      string     `json:"user"`
	Role      string     `json:"role" enum:"user,operator,peer"`
	Token     *string    `json:"token" doc:"The id of the token that was shown"`
	ExpiresAt *time.Time `json:"expires_at"`
	Quotas    []Quota    `json:"quotas" doc:"The user's own, and those of their projects"`
}

// Quota is what a user or a project may have, and has.
type Quota struct {
	Project    *string `json:"project" doc:"Null for the user's own"`
	Cores      *int    `json:"cores"`
	Jobs       *int    `json:"jobs"`
	CoresInUse int     `json:"cores_in_use"`
	JobsInUse  int     `json:"jobs_in_use"`
	Cost       *Limit  `json:"cost"`
	CoreHours  *Limit  `json:"core_hours"`
	GPUHours   *Limit  `json:"gpu_hours"`
}

// Caller returns who is calling.
func (c *Client) Caller(ctx context.Context) (Caller, error) {
	return get[Caller](ctx, c, "/caller", nil)
}

// SignIn is how to sign in with OpenID Connect. Both fields are null where that can't be done.
type SignIn struct {
	Issuer   *string  `json:"issuer"`
	ClientID *string  `json:"client_id"`
	Scopes   []string `json:"scopes"`
}

// SignIn needs no token.
func (c *Client) SignIn(ctx context.Context) (SignIn, error) {
	return get[SignIn](ctx, c, "/sign-in", nil)
}

// Act is one line of the audit trail.
type Act struct {
	At      time.Time `json:"at"`
	User    string    `json:"user" doc:"Empty for a caller who was not believed"`
	Token   string    `json:"token,omitempty" doc:"Its id"`
	From    string    `json:"from" doc:"An address, or socket"`
	Method  string    `json:"method"`
	Path    string    `json:"path"`
	Status  int       `json:"status"`
	Subject string    `json:"subject,omitempty" doc:"What it made, or whose it was"`
}

// AuditTrail is a page of acts, newest first.
type AuditTrail struct {
	Acts []Act `json:"acts"`
}

// AuditOptions selects acts. A field that is zero lets all through.
type AuditOptions struct {
	User         string
	Since, Until time.Time
	Limit        int
}

// Audit returns the audit trail. Only an operator may read others'.
func (c *Client) Audit(ctx context.Context, opts AuditOptions) (AuditTrail, error) {
	query := url.Values{"user": {opts.User}, "limit": {strconv.Itoa(cmp.Or(opts.Limit, 100))}}
	setTimes(query, opts.Since, opts.Until)
	return get[AuditTrail](ctx, c, "/audit", query)
}
