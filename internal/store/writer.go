package store

import (
	"context"
	"database/sql"
	"encoding/json"
)

// write runs f in a transaction. After an error it may have been committed all the same, if the
// connection was lost on the way. Nothing tries it again.
func (s *Store) write(ctx context.Context, f func(*writer) error) error {
	return s.writeAs(ctx, "write", f)
}

// writeAs is write, with another word for it in errors.
func (s *Store) writeAs(ctx context.Context, doing string, f func(*writer) error) error {
	if spoilt := s.spoilt.Load(); spoilt != nil {
		return spoilt
	}
	conn, err := s.writer.Conn(ctx)
	if err == nil {
		defer conn.Close()
		err = transact(ctx, conn, func(tx *sql.Tx) error {
			w := &writer{ctx: ctx, conn: conn, tx: tx, store: s}
			if err := f(w); err != nil {
				return err
			}
			return w.flush()
		})
	}
	if err != nil {
		return s.failed(doing, err)
	}
	return nil
}

// writer runs statements in their order, until the first error.
type writer struct {
	ctx    context.Context
	conn   *sql.Conn
	tx     *sql.Tx // flush before using it
	store  *Store
	queued []statement
	err    error
}

type statement struct {
	query  string
	args   []any
	missed func() error // if it is set, it is called when no row was changed
}

func (s statement) ran(rows int64) error {
	if rows == 0 && s.missed != nil {
		return s.missed()
	}
	return nil
}

// queue leaves a statement for the next flush. All that are queued cost one round trip to PostgreSQL.
func (w *writer) queue(query string, args ...any) { w.queueOr(nil, query, args...) }

// queueOr is queue for a statement that may change no row.
func (w *writer) queueOr(missed func() error, query string, args ...any) {
	w.queued = append(w.queued, statement{query, args, missed})
}

func (w *writer) flush() error {
	queued := w.queued
	w.queued = nil
	if w.store.postgres && w.err == nil && len(queued) > 0 {
		w.err = sendBatch(w.ctx, w.conn, queued)
		return w.err
	}
	for i := 0; i < len(queued) && w.err == nil; i++ {
		w.err = w.run(queued[i])
	}
	return w.err
}

func (w *writer) run(s statement) (err error) {
	var result sql.Result
	if prepared := w.store.statements[s.query]; prepared != nil {
		result, err = w.tx.StmtContext(w.ctx, prepared).ExecContext(w.ctx, s.args...)
	} else {
		result, err = w.tx.ExecContext(w.ctx, s.query, s.args...)
	}
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err != nil {
		return err
	}
	return s.ran(rows)
}

func encode[R any](w *writer, record R) string {
	data, err := json.Marshal(record)
	if w.err == nil {
		w.err = err
	}
	return string(data)
}

// fence fails the transaction unless this store leads. It locks the row, so nobody takes the lead before the end.
func (w *writer) fence() {
	w.queueOr(deposed, `UPDATE broker SET epoch = epoch WHERE epoch = $1`, w.store.epoch)
}

// change writes what is no part of the engine's records, unless another server has taken the lease. Any
// goroutine may call it.
func (s *Store) change(ctx context.Context, f func(*writer) error) error {
	return s.write(ctx, func(w *writer) error {
		w.queueOr(deposed, `UPDATE broker SET holder = holder WHERE holder = $1`, s.holder)
		return f(w)
	})
}

// apply is change for one statement.
func (s *Store) apply(ctx context.Context, query string, args ...any) error {
	return s.change(ctx, func(w *writer) error {
		w.queue(query, args...)
		return nil
	})
}

func deposed() error { return ErrDeposed }

// erase runs f in a transaction, unless another broker has taken the lead.
func (s *Store) erase(ctx context.Context, f func(*sql.Tx) error) error {
	return s.write(ctx, func(w *writer) error {
		if w.fence(); w.flush() != nil {
			return w.err
		}
		return f(w.tx)
	})
}
