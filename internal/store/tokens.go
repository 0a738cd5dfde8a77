package store

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/internal/model"
)

// keepTokens is how long after its expiry a token is still listed.
const keepTokens = 30 * model.Day

// Token is what is kept of a bearer token. Tokens are no part of what a broker holds, so any
// goroutine or process may change them.
type Token struct {
	ID, Hash, Owner, Role string
	Parent                string // the token with which its owner made it, if any
	CreatedAt, ExpiresAt  time.Time
	Revoked               bool
}

// AddToken keeps a token, and forgets those that expired long ago.
func (s *Store) AddToken(ctx context.Context, t Token) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM tokens WHERE expires_at < $1`, t.CreatedAt.Add(-keepTokens).UnixMilli())
	if err == nil {
		_, err = s.writer.ExecContext(ctx, `INSERT INTO tokens (id, hash, owner, role, parent, created_at, expires_at, revoked_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, 0)`, t.ID, t.Hash, t.Owner, t.Role, t.Parent, t.CreatedAt.UnixMilli(), t.ExpiresAt.UnixMilli())
	}
	if err != nil {
		return fmt.Errorf("keep the token: %w", err)
	}
	return nil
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

// Tokens returns an owner's tokens, or everybody's if owner is empty, oldest first.
func (s *Store) Tokens(ctx context.Context, owner string) ([]Token, error) {
	return s.tokens(ctx, `(owner = $1 OR $1 = '') ORDER BY created_at, id`, owner)
}

func (s *Store) tokens(ctx context.Context, where, arg string) (found []Token, err error) {
	rows, err := s.reader.QueryContext(ctx, `SELECT id, hash, owner, role, parent, created_at, expires_at, revoked_at FROM tokens WHERE `+where, arg)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var t Token
		var created, expires, revoked int64
		if err := rows.Scan(&t.ID, &t.Hash, &t.Owner, &t.Role, &t.Parent, &created, &expires, &revoked); err != nil {
			return nil, err
		}
		t.CreatedAt, t.ExpiresAt, t.Revoked = time.UnixMilli(created), time.UnixMilli(expires), revoked != 0
		found = append(found, t)
	}
	return found, rows.Err()
}

// RevokeToken revokes a token, and all that were made with it.
func (s *Store) RevokeToken(ctx context.Context, now time.Time, id string) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE tokens SET revoked_at = $1 WHERE revoked_at = 0 AND id IN (
		WITH RECURSIVE family (id) AS (SELECT id FROM tokens WHERE id = $2 UNION SELECT t.id FROM tokens t JOIN family f ON t.parent = f.id)
		SELECT id FROM family)`, now.UnixMilli(), id)
	return err
}
