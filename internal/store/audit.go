package store

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// KeepAudit is how long the audit trail goes back.
const KeepAudit = 400 * model.Day

// AddActs adds to the audit trail, and drops what has grown too old.
func (s *Store) AddActs(ctx context.Context, acts []client.Act) error {
	return s.change(ctx, func(w *writer) error {
		for _, act := range acts {
			w.queue(putAct, act.At.UnixMicro(), act.User, encode(w, act))
		}
		w.queue(`DELETE FROM audit WHERE at < $1`, time.Now().Add(-KeepAudit).UnixMicro())
		return w.err
	})
}

const putAct = `INSERT INTO audit (at, owner, record) VALUES ($1, $2, $3)`

// Acts returns a page of the audit trail, newest first. It goes by the filter's Owner, Since, Until and Limit.
func (s *Store) Acts(ctx context.Context, f Filter) ([]client.Act, error) {
	c := owned(f.Owner, "TRUE")
	c.add(!f.Since.IsZero(), `at >= ?`, f.Since.UnixMicro())
	c.add(!f.Until.IsZero(), `at < ?`, f.Until.UnixMicro())
	return values[client.Act](ctx, s.reader, fmt.Sprintf(`SELECT record FROM audit WHERE %s ORDER BY at DESC LIMIT %d`, &c, f.Limit), c.args...)
}
