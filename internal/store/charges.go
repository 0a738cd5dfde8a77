package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

const (
	chargeColumns = `at, owner, project, site, queue, slot, bid, used_core_ms, used_gpu_ms, idle_core_ms, idle_gpu_ms, cost, penalty, breach`
	putCharge     = `INSERT INTO charges (` + chargeColumns + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`
)

func (w *writer) charge(c model.Charge) {
	w.queue(putCharge, c.At.UnixMilli(), c.Owner, c.Project, c.Site, c.Queue, c.Slot, c.Bid,
		c.Used.CoreMS, c.Used.GPUMS, c.Idle.CoreMS, c.Idle.GPUMS, c.Cost, c.Penalty, c.Breach)
}

// Charges calls each with the charges that a filter lets through, one at a time and in no order.
func (s *Store) Charges(ctx context.Context, f ledger.Filter, each func(model.Charge)) error {
	c := conditions{terms: []string{"TRUE"}}
	c.add(f.Owner != "", `owner = ?`, f.Owner)
	c.add(f.Slot != 0, `slot = ?`, f.Slot)
	c.add(f.Project != "", `project = ?`, f.Project)
	c.add(!f.Since.IsZero(), `at >= ?`, f.Since.UnixMilli())
	c.add(!f.Until.IsZero(), `at < ?`, f.Until.UnixMilli())
	c.among("site", f.Sites)
	return eachRow(ctx, s.reader, `SELECT `+chargeColumns+` FROM charges WHERE `+c.String(), c.args, func(rows *sql.Rows) error {
		var c model.Charge
		var at int64
		err := rows.Scan(&at, &c.Owner, &c.Project, &c.Site, &c.Queue, &c.Slot, &c.Bid,
			&c.Used.CoreMS, &c.Used.GPUMS, &c.Idle.CoreMS, &c.Idle.GPUMS, &c.Cost, &c.Penalty, &c.Breach)
		if err != nil {
			return err
		}
		c.At = time.UnixMilli(at)
		each(c)
		return nil
	})
}
