package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// recentUse is how far back fair shares are read. What is older has faded to a hundredth.
const recentUse = 7 * model.Day

// loadSpending reads what a broker needs of the ledger.
func loadSpending(ctx context.Context, tx *sql.Tx, settings config.Config, state *broker.State) (err error) {
	if state.Spent, err = spentAtSites(ctx, tx, settings.Sites); err != nil {
		return err
	}
	if state.SpentByUser, err = spentOfQuotas(ctx, tx, "owner", settings.Quotas.Users); err != nil {
		return err
	}
	if state.SpentByProject, err = spentOfQuotas(ctx, tx, "project", settings.Quotas.Projects); err != nil {
		return err
	}
	const use = `SELECT MAX(at), owner, SUM(used_core_ms + idle_core_ms) FROM charges
		WHERE at >= $1 GROUP BY owner, at / 3600000 ORDER BY 1`
	state.Use, err = scanAll(ctx, tx, use, []any{time.Now().Add(-recentUse).UnixMilli()}, func(rows *sql.Rows, c *model.Charge) error {
		var at int64
		err := rows.Scan(&at, &c.Owner, &c.Used.CoreMS)
		c.At = time.UnixMilli(at)
		return err
	})
	return err
}

// spentAtSites returns what has been charged against each allowance. What the machines that have left a
// pool were charged is put down to the first that is in it now.
func spentAtSites(ctx context.Context, tx *sql.Tx, sites []config.Site) (all map[string]model.Spending, err error) {
	known, err := records[config.Site](ctx, tx, `SELECT record FROM sites`)
	if err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(known, func(old *config.Site) bool {
		return slices.ContainsFunc(sites, func(s config.Site) bool { return s.Name == old.Name })
	})
	seen := map[string]bool{}
	for _, site := range sites {
		if site.Allowance == nil {
			continue
		}
		names := []string{site.Name}
		if !seen[site.Group] {
			names, seen[site.Group] = append(names, called(known, site.Group)...), true
		}
		if all == nil {
			all = map[string]model.Spending{}
		}
		if all[site.Name], err = spent(ctx, tx, "site", names, site.Allowance.Since); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// spentOfQuotas returns what has been charged to the users, or the projects, whose spending is limited.
func spentOfQuotas(ctx context.Context, tx *sql.Tx, column string, quotas map[string]model.Quota) (all map[string]model.Spending, err error) {
	if len(quotas) == 0 {
		return nil, nil
	}
	names, err := texts(ctx, tx, `SELECT DISTINCT `+column+` FROM charges`)
	all = map[string]model.Spending{}
	for _, name := range names {
		if limit := model.QuotaOf(quotas, name).Spend; limit != nil && err == nil {
			all[name], err = spent(ctx, tx, column, []string{name}, limit.Since)
		}
	}
	return all, err
}

// spent sums the charges since a time that have one of the names in a column.
func spent(ctx context.Context, tx *sql.Tx, column string, names []string, since time.Time) (sum model.Spending, err error) {
	var c conditions
	c.among(column, names)
	c.add(!since.IsZero(), `at >= ?`, since.UnixMilli())
	// Whole units are summed apart from the millionths, so that no sum overflows.
	var whole model.Amount
	err = tx.QueryRowContext(ctx, `SELECT COALESCE(SUM(used_core_ms + idle_core_ms), 0), COALESCE(SUM(used_gpu_ms + idle_gpu_ms), 0),
		COALESCE(SUM(cost / 1000000), 0), COALESCE(SUM(cost % 1000000), 0) FROM charges WHERE `+c.String(), c.args...).
		Scan(&sum.CoreMS, &sum.GPUMS, &whole, &sum.Cost)
	sum.Cost = sum.Cost.Plus(min(whole, model.MaxAmount/model.One) * model.One)
	return sum, err
}
