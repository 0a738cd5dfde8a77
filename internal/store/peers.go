package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Name returns the name by which peers know the broker. It is made when it is first asked for.
func (s *Store) Name(ctx context.Context) (name string, err error) {
	for {
		if err := s.reader.QueryRowContext(ctx, `SELECT known_as FROM broker`).Scan(&name); err != nil || name != "" {
			return name, err
		}
		if err := s.apply(ctx, `UPDATE broker SET known_as = $1 WHERE known_as = ''`, strings.ToLower(rand.Text()[:12])); err != nil {
			return "", err
		}
	}
}

// Handover reports whether a peer's key is spent, and if so, whether that is because its job has been pruned.
func (s *Store) Handover(ctx context.Context, owner, key string) (spent, pruned bool, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT pruned FROM handovers WHERE owner = $1 AND idempotency_key = $2`, owner, key).Scan(&pruned)
	if errors.Is(err, sql.ErrNoRows) {
		return false, false, nil
	}
	return err == nil, pruned, err
}

// Withdraw spends a peer's key, so that no job is taken under it.
func (s *Store) Withdraw(ctx context.Context, owner, key string) error {
	return s.apply(ctx, `INSERT INTO handovers VALUES ($1, $2, FALSE) ON CONFLICT DO NOTHING`, owner, key)
}

// Handed returns the jobs that a peer has handed over, and that are not settled. They have no specs.
func (s *Store) Handed(ctx context.Context, owner string) ([]*model.Job, error) {
	return records[model.Job](ctx, s.reader, `SELECT record FROM jobs WHERE NOT settled AND owner = $1 AND instr(idempotency_key, $2) = 1`, owner, model.HandoverKey)
}
