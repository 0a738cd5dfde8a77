package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

const (
	chargeColumns = `at, owner, site, queue, slot, bid, used_core_ms, used_gpu_ms, idle_core_ms, idle_gpu_ms, cost, penalty, breach`
	putCharge     = `INSERT INTO charges (` + chargeColumns + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`
)

func (w *writer) charge(c model.Charge) {
	w.queue(putCharge, c.At.UnixMilli(), c.Owner, c.Site, c.Queue, c.Slot, c.Bid,
		c.Used.CoreMS, c.Used.GPUMS, c.Idle.CoreMS, c.Idle.GPUMS, c.Cost, c.Penalty, c.Breach)
}

// Charges calls each with the charges that a filter lets through, one at a time and in no order.
func (s *Store) Charges(ctx context.Context, f ledger.Filter, each func(model.Charge)) error {
	c := conditions{terms: []string{"TRUE"}}
	c.add(f.Owner != "", `owner = ?`, f.Owner)
	c.add(!f.Since.IsZero(), `at >= ?`, f.Since.UnixMilli())
	c.add(!f.Until.IsZero(), `at < ?`, f.Until.UnixMilli())
	c.among("site", f.Sites)
	rows, err := s.reader.QueryContext(ctx, `SELECT `+chargeColumns+` FROM charges WHERE `+strings.Join(c.terms, " AND "), c.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var c model.Charge
		var at int64
		err := rows.Scan(&at, &c.Owner, &c.Site, &c.Queue, &c.Slot, &c.Bid,
			&c.Used.CoreMS, &c.Used.GPUMS, &c.Idle.CoreMS, &c.Idle.GPUMS, &c.Cost, &c.Penalty, &c.Breach)
		if err != nil {
			return err
		}
		c.At = time.UnixMilli(at)
		each(c)
	}
	return rows.Err()
}

// among adds the term that a column has one of the values, unless there are none.
func (c *conditions) among(column string, values []string) {
	marks := make([]string, len(values))
	for i, v := range values {
		c.args = append(c.args, v)
		marks[i] = fmt.Sprint("$", len(c.args))
	}
	if len(values) > 0 {
		c.terms = append(c.terms, column+" IN ("+strings.Join(marks, ", ")+")")
	}
}

// Called returns the names of the sites, past and present, that a name stands for: its own, or those of a pool's machines.
func (s *Store) Called(ctx context.Context, name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	known, err := s.Sites(ctx)
	return called(known, name), err
}

func called(known []*config.Site, name string) (names []string) {
	for _, site := range known {
		if new(site.Model()).Called(name) {
			names = append(names, site.Name)
		}
	}
	return names
}

// spent returns what has been charged against each allowance, by site. What the machines that have left a
// pool were charged is put down to the first that is in it now.
func spent(ctx context.Context, tx *sql.Tx, sites []config.Site) (all map[string]model.Spending, err error) {
	known, err := records[config.Site](ctx, tx, `SELECT record FROM sites`)
	if err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(known, func(old *config.Site) bool {
		return slices.ContainsFunc(sites, func(s config.Site) bool { return s.Name == old.Name })
	})
	seen := map[string]bool{}
	for _, settings := range sites {
		site := settings.Model()
		if site.Allowance == nil {
			continue
		}
		names := []string{site.Name}
		if !seen[site.Group] {
			names, seen[site.Group] = append(names, called(known, site.Group)...), true
		}
		var c conditions
		c.among("site", names)
		c.add(!site.Allowance.Since.IsZero(), `at >= ?`, site.Allowance.Since.UnixMilli())
		// Whole units are summed apart from the millionths, so that no sum overflows.
		var sum model.Spending
		var whole model.Amount
		err := tx.QueryRowContext(ctx, `SELECT COALESCE(SUM(used_core_ms + idle_core_ms), 0), COALESCE(SUM(used_gpu_ms + idle_gpu_ms), 0),
			COALESCE(SUM(cost / 1000000), 0), COALESCE(SUM(cost % 1000000), 0) FROM charges WHERE `+strings.Join(c.terms, " AND "), c.args...).
			Scan(&sum.CoreMS, &sum.GPUMS, &whole, &sum.Cost)
		if err != nil {
			return nil, err
		}
		sum.Cost = sum.Cost.Plus(min(whole, model.MaxAmount/model.One) * model.One)
		if all == nil {
			all = map[string]model.Spending{}
		}
		all[site.Name] = sum
	}
	return all, nil
}
