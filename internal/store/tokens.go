package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/model"
)

// keepTokens is how long after its expiry a token is still listed.
const keepTokens = 30 * model.Day

// Token is what is kept of a bearer token. Tokens are no part of what a broker holds, so any
// goroutine may change them.
type Token struct {
	ID, Hash, Owner, Role string
	Parent                string // the token with which its owner made it, if any
	CreatedAt, ExpiresAt  time.Time
	Revoked               bool
}

// AddToken keeps a token, and forgets those that expired long ago.
func (s *Store) AddToken(ctx context.Context, t Token) error {
	return s.change(ctx, func(w *writer) error {
		w.queue(`DELETE FROM tokens WHERE expires_at < $1`, t.CreatedAt.Add(-keepTokens).UnixMilli())
		w.queue(`INSERT INTO tokens (id, hash, owner, role, parent, created_at, expires_at, revoked_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, 0)`, t.ID, t.Hash, t.Owner, t.Role, t.Parent, t.CreatedAt.UnixMilli(), t.ExpiresAt.UnixMilli())
		return nil
	})
}

// TokenByHash returns the token with a hash, which may have expired or been revoked.
func (s *Store) TokenByHash(ctx context.Context, hash string) (Token, error) {
	found, err := s.tokens(ctx, `hash = $1`, hash)
	if err != nil {
		return Token{}, err
	}
	if len(found) == 0 {
		return Token{}, model.ErrNotFound
	}
	return found[0], nil
}

// Tokens returns an owner's tokens, or with [model.Anyone] everybody's, oldest first.
func (s *Store) Tokens(ctx context.Context, owner string) ([]Token, error) {
	return s.tokens(ctx, `(owner = $1 OR $1 = '*') ORDER BY created_at, id`, owner)
}

func (s *Store) tokens(ctx context.Context, where, arg string) ([]Token, error) {
	query := `SELECT id, hash, owner, role, parent, created_at, expires_at, revoked_at FROM tokens WHERE ` + where
	return scanAll(ctx, s.reader, query, []any{arg}, func(rows *sql.Rows, t *Token) error {
		var created, expires, revoked int64
		err := rows.Scan(&t.ID, &t.Hash, &t.Owner, &t.Role, &t.Parent, &created, &expires, &revoked)
		t.CreatedAt, t.ExpiresAt, t.Revoked = time.UnixMilli(created), time.UnixMilli(expires), revoked != 0
		return err
	})
}

// RevokeToken revokes a token, and all that were made with it.
func (s *Store) RevokeToken(ctx context.Context, now time.Time, id string) error {
	return s.apply(ctx, `UPDATE tokens SET revoked_at = $1 WHERE revoked_at = 0 AND id IN (
		WITH RECURSIVE family (id) AS (SELECT id FROM tokens WHERE id = $2 UNION SELECT t.id FROM tokens t JOIN family f ON t.parent = f.id)
		SELECT id FROM family)`, now.UnixMilli(), id)
}
