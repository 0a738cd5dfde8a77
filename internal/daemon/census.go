package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/model"
)

// Census counts what the broker holds.
func (d *Daemon) Census(ctx context.Context) (*metrics.Census, error) {
	c := &metrics.Census{Sites: map[string]metrics.Site{}}
	var errs [4]error
	c.Jobs, errs[0] = d.store.CountJobs(ctx, model.Anyone)
	c.Agreements, errs[1] = d.store.CountAgreements(ctx)
	c.Letters, errs[2] = d.store.CountLetters(ctx)
	errs[3] = d.do(ctx, func(t *term, _ time.Time) error {
		for _, seat := range t.Sites() {
			s := c.Sites[seat.Name]
			c.Sites[seat.Name] = metrics.Site{Up: s.Up || seat.State == model.SiteUp, Tried: s.Tried || seat.State != model.SiteUntried, LiveBids: s.LiveBids + seat.LiveBids}
		}
		return nil
	})
	return c, cmp.Or(errs[:]...)
}
