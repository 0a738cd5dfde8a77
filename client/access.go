package client

import (
	"context"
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
	Seconds float64 `json:"expires_in_seconds,omitempty" doc:"Default: 90 days"`
}

// CreateToken makes a bearer token.
func (c *Client) CreateToken(ctx context.Context, want TokenRequest) (NewToken, error) {
	return post[NewToken](ctx, c, "/tokens", want)
}
