package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/berth/berth/internal/model"
)

// keepQuotes is how long after its expiry a quote is still known.
const keepQuotes = model.Day

// AddQuote keeps a quote, and forgets those that expired long ago. It changes nothing that a broker
// holds, so any goroutine may call it.
func (s *Store) AddQuote(ctx context.Context, now time.Time, owner string, q *model.QuotedOrder) (id model.QuoteID, err error) {
	record, err := json.Marshal(q)
	if err != nil {
		return 0, err
	}
	err = s.change(ctx, func(w *writer) error {
		if w.flush() != nil {
			return w.err
		}
		// The new row goes in first, so that the highest id is never used again.
		err := w.tx.QueryRowContext(ctx, `INSERT INTO quotes (id, owner, expires_at, record)
			SELECT COALESCE(MAX(id), 0) + 1, $1, $2, $3 FROM quotes RETURNING id`, owner, q.ExpiresAt.Unix(), string(record)).Scan(&id)
		w.queue(`DELETE FROM quotes WHERE expires_at < $1`, now.Add(-keepQuotes).Unix())
		return err
	})
	return id, err
}

// Quote returns one of an owner's quotes, which may have expired.
func (s *Store) Quote(ctx context.Context, owner string, id model.QuoteID) (*model.QuotedOrder, error) {
	found, err := records[model.QuotedOrder](ctx, s.reader, `SELECT record FROM quotes WHERE owner = $1 AND id = $2`, owner, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("quote %s: %w; berth quote makes a new one", id, model.ErrNotFound)
	}
	return found[0], nil
}
