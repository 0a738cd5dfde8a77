package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// Several servers on one PostgreSQL agree on a leader by the one row of the table lease. Taking it also
// changes the row of the table broker, which each of the leader's transactions locks and checks. So the lead never
// changes hands in the middle of one, and none succeeds afterwards.

const (
	databaseNow = `(extract(epoch FROM clock_timestamp()) * 1000)::bigint`

	// Each is one statement, so that a server that freezes can't do so with the row locked.
	takeLease = `WITH won AS (UPDATE lease SET holder = $1, url = $2, pin = $3, expires_at = ` + databaseNow + ` + $4
		WHERE expires_at <= ` + databaseNow + ` RETURNING 1) UPDATE broker SET epoch = epoch + 1, holder = $1 WHERE EXISTS (SELECT 1 FROM won)`
	renewLease = `UPDATE lease SET expires_at = ` + databaseNow + ` + $2 WHERE holder = $1`
	// evict ends the sessions that still write under a lease that has run out.
	evict = `SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE relation = 'broker'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND mode = 'RowExclusiveLock' AND granted AND pid != pg_backend_pid() AND (SELECT expires_at FROM lease) <= ` + databaseNow

	lockNotAvailable = "55P03"
)

// Leader is a server that holds the lease.
type Leader struct {
	Holder string // a secret, made anew each time that a server takes the lead
	URL    string // empty if it does not listen on the network
	Pin    string // of its certificate
}

// Lease is the right to lead. It has a connection of its own, so that no load keeps it from being renewed.
type Lease struct{ db *sql.DB }

// OpenLease returns the lease of a PostgreSQL database that a Store has open.
func OpenLease(url string) (*Lease, error) {
	settings, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	settings.RuntimeParams["lock_timeout"] = "500ms"
	settings.RuntimeParams["synchronous_commit"] = "on"
	db := stdlib.OpenDB(*settings)
	db.SetMaxOpenConns(1)
	return &Lease{db}, nil
}

// Close closes the connection, and leaves the lease as it is.
func (l *Lease) Close() error { return l.db.Close() }

// Leader returns who holds the lease, or the zero Leader if it has run out.
func (l *Lease) Leader(ctx context.Context) (leader Leader, err error) {
	err = l.db.QueryRowContext(ctx, `SELECT holder, url, pin FROM lease WHERE expires_at > `+databaseNow).Scan(&leader.Holder, &leader.URL, &leader.Pin)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return leader, err
}

// Take takes the lease if it has run out. If the last holder is stuck in a transaction, it ends that instead,
// so that the next try succeeds.
func (l *Lease) Take(ctx context.Context, as Leader, life time.Duration) (won bool, err error) {
	won, err = l.change(ctx, takeLease, as.Holder, as.URL, as.Pin, life.Milliseconds())
	if blocked, ok := errors.AsType[*pgconn.PgError](err); ok && blocked.Code == lockNotAvailable {
		_, err = l.db.ExecContext(ctx, evict)
	}
	return won, err
}

// Renew makes the lease last for life from now, unless another has taken it. With no life it is given up.
func (l *Lease) Renew(ctx context.Context, holder string, life time.Duration) (held bool, err error) {
	return l.change(ctx, renewLease, holder, life.Milliseconds())
}

func (l *Lease) change(ctx context.Context, query string, args ...any) (bool, error) {
	result, err := l.db.ExecContext(ctx, query, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// WriteAs makes all writes fail with ErrDeposed unless holder has the lease. Call it before any of them.
func (s *Store) WriteAs(holder string) { s.holder = holder }

// Led reports whether a server holds the lease.
func (s *Store) Led(ctx context.Context) (led bool, err error) {
	if s.postgres {
		err = s.reader.QueryRowContext(ctx, `SELECT expires_at > `+databaseNow+` FROM lease`).Scan(&led)
	}
	return led, err
}
