package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

const (
	// tokenPrefix tells a token from a JWT, and lets a scanner for leaked secrets know it.
	tokenPrefix = "berth_"
	// DefaultLife is how long a token lasts unless its maker says.
	DefaultLife = 90 * model.Day
	maxLife     = 3650 * model.Day
	// maxTokens is how many live tokens a user may make for themselves.
	maxTokens = 100
)

// Tokens makes, checks and revokes bearer tokens. Only their hashes are kept.
type Tokens struct{ Store *store.Store }

// A token is 256 random bits, so a fast hash with no salt is enough.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Create makes a token. Only an operator may make one for another user, or with another role.
func (t Tokens) Create(ctx context.Context, by Principal, want client.TokenRequest) (made client.NewToken, err error) {
	user := cmp.Or(want.User, by.User)
	if err := CheckUser(user); err != nil {
		return made, err
	}
	role := by.Role
	if want.Role != "" || role == Operator {
		if role, err = ParseRole(cmp.Or(want.Role, string(User))); err != nil {
			return made, err
		}
	}
	if want.Seconds < 0 || want.Seconds > maxLife.Seconds() {
		return made, model.Invalidf("a token can last at most %s", model.FormatDuration(maxLife))
	}
	now := time.Now().Truncate(time.Millisecond)
	expires := now.Add(cmp.Or(time.Duration(want.Seconds*float64(time.Second)), DefaultLife))
	if by.Role != Operator {
		if user != by.User || role != by.Role {
			return made, fmt.Errorf("%w: only an operator can make a token for another user, or with another role", ErrForbidden)
		}
	}
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	made.Secret = tokenPrefix + hex.EncodeToString(secret)
	row := store.Token{ID: "t" + strings.ToLower(rand.Text()[:11]), Hash: hash(made.Secret), Owner: user, Role: string(role), CreatedAt: now, ExpiresAt: expires}
	made.Token = tokenView(row, now)
	return made, t.Store.AddToken(ctx, row)
}

func tokenView(t store.Token, now time.Time) client.Token {
	state := "active"
	if t.Revoked {
		state = "revoked"
	} else if !now.Before(t.ExpiresAt) {
		state = "expired"
	}
	return client.Token{ID: t.ID, User: t.Owner, Role: t.Role, State: state, CreatedAt: t.CreatedAt.UTC(), ExpiresAt: t.ExpiresAt.UTC()}
}

// check returns whose a token is.
func (t Tokens) check(ctx context.Context, secret string) (Principal, error) {
	row, err := t.Store.TokenByHash(ctx, hash(secret))
	switch {
	case errors.Is(err, model.ErrNotFound):
		return Principal{}, refused("this server does not know the token")
	case err != nil:
		return Principal{}, err
	case row.Revoked:
		return Principal{}, refused("the token has been revoked")
	case !time.Now().Before(row.ExpiresAt):
		return Principal{}, refused("the token has expired")
	}
	return Principal{User: row.Owner, Role: Role(row.Role), Remote: true}, nil
}

// refused says why a caller is not believed.
type refused string

func (r refused) Error() string { return string(r) }
