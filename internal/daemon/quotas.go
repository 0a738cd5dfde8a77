package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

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
