package daemon

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/ledger"
	"github.com/berth/berth/internal/model"
)

// Usage sums the ledger, with what live bids have held so far.
func (d *Daemon) Usage(ctx context.Context, opts client.UsageOptions) (view client.Usage, err error) {
	if len(opts.By) == 0 {
		opts.By = []string{string(ledger.BySite)}
	}
	by, unknown := ledger.ParseDimensions(opts.By)
	zone, err := intake.Zone(opts.Zone)
	if err := cmp.Or(unknown, err); err != nil {
		return view, err
	}
	if !opts.Until.IsZero() && !opts.Since.Before(opts.Until) {
		return view, model.Invalidf("--since is not before --until, which leaves no time; give an earlier --since, or a later --until")
	}
	if _, err := d.reload(ctx); err != nil {
		return view, err
	}
	filter := ledger.Filter{Owner: opts.User, Project: opts.Project, Since: opts.Since, Until: opts.Until}
	if filter.Sites, err = d.knownAs(ctx, opts.Site); err != nil {
		return view, err
	}

	live := map[model.BidID]model.Charge{}
	err = d.do(ctx, func(t *term, now time.Time) error {
		accruing := t.Accruing(now)
		for _, c := range accruing {
			live[c.Bid] = c
		}
		view.Allowances = allowanceViews(t.Sites(), accruing, opts.Site)
		return nil
	})
	if err != nil {
		return view, err
	}
	summary := ledger.NewSummary(by, zone)
	err = d.store.Charges(ctx, filter, func(c model.Charge) {
		if summary.Add(c, false); c.Breach == "" {
			delete(live, c.Bid) // it has ended meanwhile
		}
	})
	for _, c := range live {
		if filter.Admits(c) {
			summary.Add(c, true)
		}
	}

	view.Rows, view.Total = []client.UsageRow{}, sumView(summary.Total)
	for _, dimension := range by {
		view.By = append(view.By, string(dimension))
	}
	for _, line := range summary.Lines() {
		view.Rows = append(view.Rows, client.UsageRow{
			User: stated(line.User), Project: stated(line.Project), Site: stated(line.Site), Queue: stated(line.Queue), Period: stated(line.Period), UsageSum: sumView(line.Sum),
		})
	}
	return view, err
}

// knownAs returns the sites, past and present, that a name stands for. A name that none has had is an error,
// since its usage would read as nothing.
func (d *Daemon) knownAs(ctx context.Context, name string) (names []string, err error) {
	if name == "" {
		return nil, nil
	}
	if names, err = d.store.Called(ctx, name); err == nil && len(names) == 0 {
		err = noSuchSite(name)
	}
	return names, err
}

// allowanceViews shows the allowances of the sites with a name, or of all. The machines of a pool share one.
func allowanceViews(sites []broker.SiteStatus, accruing []model.Charge, name string) []client.Allowance {
	payer, live := map[string]string{}, map[string]model.Spending{}
	for _, s := range sites {
		payer[s.Name] = cmp.Or(s.Group, s.Name)
	}
	for _, c := range accruing {
		live[payer[c.Site]] = live[payer[c.Site]].Plus(model.Spending{Usage: c.Used.Plus(c.Idle), Cost: c.Cost})
	}
	views := []client.Allowance{}
	for _, s := range sites {
		a, account := s.Allowance, payer[s.Name]
		if a == nil || s.Retired || name != "" && !s.Called(name) || slices.ContainsFunc(views, func(v client.Allowance) bool { return v.Site == account }) {
			continue
		}
		spent := s.Spent.Plus(live[account])
		views = append(views, client.Allowance{
			Site: account, Since: instant(a.Since), Cost: limitOf(a.Cost, spent.Cost, model.Amount.String),
			CoreHours: limitOf(a.CoreMS, spent.CoreMS, hoursText), GPUHours: limitOf(a.GPUMS, spent.GPUMS, hoursText),
		})
	}
	return views
}

func limitOf[N ~int64](limit *N, spent N, text func(N) string) *client.Limit {
	if limit == nil {
		return nil
	}
	return &client.Limit{Limit: text(*limit), Spent: text(spent), Left: text(max(*limit-spent, 0))}
}

func hoursText(ms int64) string { return strconv.FormatFloat(hours(ms), 'f', -1, 64) }

func hours(ms int64) float64 { return math.Round(float64(ms)/float64(model.HourMS)*1e6) / 1e6 }

func sumView(s ledger.Sum) client.UsageSum {
	return client.UsageSum{
		CoreHours: hours(s.Used.CoreMS), IdleCoreHours: hours(s.Idle.CoreMS), GPUHours: hours(s.Used.GPUMS), IdleGPUHours: hours(s.Idle.GPUMS),
		Cost: s.Cost.String(), Live: s.Live, LiveCost: s.LiveCost.String(),
		SiteViolations: s.SitesOwe.Violations, SitePenalties: s.SitesOwe.Amount.String(),
		BerthViolations: s.BerthOwes.Violations, BerthPenalties: s.BerthOwes.Amount.String(),
	}
}
