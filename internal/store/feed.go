package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/model"
)

// Entry is an event with its place among all events, and the name of its job.
type Entry struct {
	model.Event
	Seq  int64
	Name string
}

// Feed returns so many of an owner's events that come after one, oldest first. After 0 they are the latest.
// Those of the children of arrays are left out.
func (s *Store) Feed(ctx context.Context, owner string, after int64, limit int) ([]Entry, error) {
	c, order := conditions{terms: []string{`COALESCE(parent, 0) = 0`}}, "ASC"
	c.add(owner != model.Anyone, `events.owner = ?`, owner)
	if c.add(after != 0, `events.id > ?`, after); after == 0 {
		order = "DESC"
	}
	query := fmt.Sprintf(`SELECT events.id, COALESCE(name, ''), events.record FROM events LEFT JOIN jobs ON jobs.id = job
		WHERE %s ORDER BY events.id %s LIMIT %d`, &c, order, limit)
	entries, err := scanAll(ctx, s.reader, query, c.args, func(rows *sql.Rows, e *Entry) error {
		return rows.Scan(&e.Seq, &e.Name, asJSON[model.Event]{&e.Event})
	})
	if after == 0 {
		slices.Reverse(entries)
	}
	return entries, err
}
