package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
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

// Create makes a token. Only an operator may make one for another user, or with another role. One that its own
// user makes ends with what it was made with, so that a leaked token can't be kept alive.
func (t Tokens) Create(ctx context.Context, by Principal, want client.TokenRequest) (made client.NewToken, err error) {
	user, role, parent := cmp.Or(want.User, by.User), by.Role, ""
	if user != by.User {
		role, err = User, CheckUser(user)
	}
	if want.Role != "" && err == nil {
		role, err = ParseRole(want.Role)
	}
	now := time.Now().Truncate(time.Millisecond)
	expires := now.Add(cmp.Or(time.Duration(want.Seconds*float64(time.Second)), DefaultLife))
	switch {
	case err != nil:
		return made, err
	case by.Role != Operator && (user != by.User || role != by.Role):
		return made, fmt.Errorf("%w: only an operator can make a token for another user, or with another role", ErrForbidden)
	case want.Seconds < 0 || want.Seconds > maxLife.Seconds():
		return made, model.Invalidf("a token can last at most %s", model.FormatDuration(maxLife))
	case user == by.User && by.Remote:
		if parent = by.Token; expires.After(by.Until) {
			expires = by.Until
		}
		own, err := t.Store.Tokens(ctx, user)
		if live := slices.DeleteFunc(own, func(t store.Token) bool { return state(t, now) != active }); err != nil || len(live) >= maxTokens {
			return made, cmp.Or(err, model.Invalidf("you have %d live tokens, which is the most; berth token revoke ends one", len(live)))
		}
	}
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	made.Secret = tokenPrefix + hex.EncodeToString(secret)
	row := store.Token{ID: "t" + strings.ToLower(rand.Text()[:11]), Hash: hash(made.Secret), Owner: user, Role: string(role), Parent: parent, CreatedAt: now, ExpiresAt: expires}
	made.Token = tokenView(row, now)
	Did(ctx, row.ID+" for "+user)
	return made, t.Store.AddToken(ctx, row)
}

// List returns a caller's tokens, or for an operator, everybody's.
func (t Tokens) List(ctx context.Context, by Principal) (client.TokenList, error) {
	owner, list := by.User, client.TokenList{Tokens: []client.Token{}}
	if by.Role == Operator {
		owner = model.Anyone
	}
	rows, err := t.Store.Tokens(ctx, owner)
	for _, row := range rows {
		list.Tokens = append(list.Tokens, tokenView(row, time.Now()))
	}
	return list, err
}

// Revoke revokes one of the tokens that List shows, and all that were made with it.
func (t Tokens) Revoke(ctx context.Context, by Principal, id string) (client.Token, error) {
	list, err := t.List(ctx, by)
	i := slices.IndexFunc(list.Tokens, func(t client.Token) bool { return t.ID == id })
	if i < 0 {
		return client.Token{}, cmp.Or(err, fmt.Errorf("token %.12s: %w; berth token list shows the ids", id, model.ErrNotFound))
	}
	list.Tokens[i].State = revoked
	return list.Tokens[i], t.Store.RevokeToken(ctx, time.Now(), id)
}

// The states of a token.
const (
	active  = "active"
	expired = "expired"
	revoked = "revoked"
)

func state(t store.Token, now time.Time) string {
	switch {
	case t.Revoked:
		return revoked
	case !now.Before(t.ExpiresAt):
		return expired
	}
	return active
}

func tokenView(t store.Token, now time.Time) client.Token {
	return client.Token{ID: t.ID, User: t.Owner, Role: t.Role, State: state(t, now), CreatedAt: t.CreatedAt.UTC(), ExpiresAt: t.ExpiresAt.UTC()}
}

// check returns whose a token is.
func (t Tokens) check(ctx context.Context, secret string) (Principal, error) {
	row, err := t.Store.TokenByHash(ctx, hash(secret))
	switch is := state(row, time.Now()); {
	case errors.Is(err, model.ErrNotFound):
		return Principal{}, refused("this server does not know the token")
	case err != nil:
		return Principal{}, err
	case is != active:
		return Principal{}, refused("the token " + row.ID + " is " + is)
	}
	return Principal{User: row.Owner, Role: Role(row.Role), Remote: true, Token: row.ID, Until: row.ExpiresAt}, nil
}

// refused says why a caller is not believed.
type refused string

func (r refused) Error() string { return string(r) }
