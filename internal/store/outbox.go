package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/model"
)

const putLetter = `INSERT INTO outbox (sender, target, due_at, tries, record) VALUES ($1, $2, 0, 0, $3)`

func (w *writer) letters(letters []model.Letter) {
	for _, l := range letters {
		w.queue(putLetter, l.Sender, l.Target, encode(w, l))
	}
}

// Backlog is a lane that has letters, and when the first is due.
type Backlog struct {
	model.Lane
	Due time.Time
}

// Backlogs returns all that there are.
func (s *Store) Backlogs(ctx context.Context) ([]Backlog, error) {
	return scanAll(ctx, s.reader, `SELECT sender, target, MIN(due_at) FROM outbox GROUP BY sender, target`, nil, func(rows *sql.Rows, b *Backlog) error {
		var due int64
		err := rows.Scan(&b.Sender, &b.Target, &due)
		b.Due = time.UnixMilli(due)
		return err
	})
}

// Letters returns so many of a lane's letters that are due. Those that have not failed come first, in order.
func (s *Store) Letters(ctx context.Context, lane model.Lane, now time.Time, limit int) ([]model.Letter, error) {
	const query = `SELECT id, tries, record FROM outbox WHERE sender = $1 AND target = $2 AND due_at <= $3 ORDER BY due_at, id LIMIT $4`
	return scanAll(ctx, s.reader, query, []any{lane.Sender, lane.Target, now.UnixMilli(), limit}, func(rows *sql.Rows, l *model.Letter) error {
		l.Lane = lane
		return rows.Scan(&l.Row, &l.Tries, asJSON[model.Letter]{l})
	})
}

// Dispatched deletes letters, by their rows.
func (s *Store) Dispatched(ctx context.Context, rows []int64) error {
	return s.apply(ctx, `DELETE FROM outbox WHERE id IN (`+listed+`)`, set(rows))
}

// Postpone counts a try that has failed.
func (s *Store) Postpone(ctx context.Context, row int64, until time.Time) error {
	return s.apply(ctx, `UPDATE outbox SET due_at = $1, tries = tries + 1 WHERE id = $2`, until.UnixMilli(), row)
}
