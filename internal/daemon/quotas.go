package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/model"
)

// OwnerOf returns whose the job, the slot or the agreement with an id is, or "" if there is none.
func (d *Daemon) OwnerOf(ctx context.Context, id string) (string, error) {
	id, _, _ = strings.Cut(id, ".") // of a contract
	job, _ := model.ParseJobID(id)
	slot, _ := model.ParseSlotID(id)
	agreement, _ := model.ParseAgreementID(id)
	return d.store.OwnerOf(ctx, job, cmp.Or(slot, model.SlotID(agreement)))
}

// Quotas returns a user's own quota, and those of their projects.
func (d *Daemon) Quotas(ctx context.Context, user string) (views []client.Quota, err error) {
	settings, err := d.reload(ctx)
	if err != nil {
		return nil, err
	}
	err = d.do(ctx, func(t *term, _ time.Time) error {
		views = append(views, quotaView("", t.Quota(user, false)))
		for _, name := range slices.Sorted(maps.Keys(settings.Quotas.Projects)) {
			if member(settings.Quotas.Projects[name], user) {
				views = append(views, quotaView(name, t.Quota(name, true)))
			}
		}
		return nil
	})
	return views, err
}

func quotaView(project string, q broker.QuotaStatus) client.Quota {
	view := client.Quota{Project: stated(project), Cores: stated(q.Cores), Jobs: stated(q.Jobs), CoresInUse: q.CoresInUse, JobsInUse: q.JobsInUse}
	if a := q.Spend; a != nil {
		view.Cost = limitOf(a.Cost, q.Spent.Cost, model.Amount.String)
		view.CoreHours, view.GPUHours = limitOf(a.CoreMS, q.Spent.CoreMS, hoursText), limitOf(a.GPUMS, q.Spent.GPUMS, hoursText)
	}
	return view
}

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
