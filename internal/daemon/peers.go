package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// offerPatience is how long an offer waits for the sites' loads.
const offerPatience = 3 * time.Second

// PeerOffer sums up the sites that are open to a peer. Those that are peers themselves are left out, or capacity
// would be counted twice.
func (d *Daemon) PeerOffer(ctx context.Context, owner string) (offer client.PeerOffer, err error) {
	_, _ = d.reload(ctx) // its caller is on the network
	surveys, err := d.surveys(ctx, owner, "", broker.Survey{}, func(s *model.Site) bool { return !s.Delegate })
	if err := cmp.Or(err, d.survey(ctx, offerPatience, surveys...)); err != nil {
		return offer, err
	}
	err = d.do(ctx, func(t *term, _ time.Time) error {
		offer = sumUp(t.SitesFor(owner, ""))
		if q := t.Quota(owner, false); q.Cores > 0 {
			offer.Lent.FreeCores = max(min(offer.Lent.FreeCores, q.Cores-q.CoresInUse), 0)
		}
		return nil
	})
	jobs, failed := d.store.Handed(ctx, owner)
	offer.Name, offer.Jobs = d.name, []client.Handover{}
	for _, j := range jobs {
		offer.Jobs = append(offer.Jobs, handoverView(j))
	}
	return offer, cmp.Or(err, failed)
}

func sumUp(sites []broker.SiteStatus) (offer client.PeerOffer) {
	lent := client.Partition{Name: "all", Default: true, Shapes: []client.Shape{}}
	var price model.Price
	var longest, slowdown float64
	for _, s := range sites {
		if s.Denied != "" || s.Delegate || s.Description == nil {
			continue
		}
		view := siteView(s, config.Site{})
		offer.Slurm, offer.Capabilities = offer.Slurm || s.Description.Slurm, append(offer.Capabilities, view.Capabilities...)
		for _, p := range view.Partitions {
			listed := slices.ContainsFunc(s.Queues, func(q model.Queue) bool { return q.Partition == p.Name || q.Partition == "" && p.Default })
			if !listed && (len(s.Queues) > 0 || p.Name != s.Description.DefaultPartition()) {
				continue
			}
			if s.State == model.SiteUp {
				lent.FreeCores += p.FreeCores
			}
			lent.Cores, lent.Shapes, slowdown = lent.Cores+p.Cores, append(lent.Shapes, p.Shapes...), slowdown+s.Slowdown*float64(p.Cores)
			longest = max(longest, *cmp.Or(p.MaxTimeS, new(model.MaxDuration.Seconds())))
		}
		for _, p := range append(slices.Collect(maps.Values(s.Prices)), s.Price) {
			price = model.Price{CoreHour: max(price.CoreHour, p.CoreHour), GPUHour: max(price.GPUHour, p.GPUHour)}
		}
	}
	if longest < model.MaxDuration.Seconds() {
		lent.MaxTimeS = stated(longest)
	}
	offer.Lent, offer.Price, offer.Slowdown = lent, priceView(price), max(slowdown/float64(max(lent.Cores, 1)), 1)
	offer.Capabilities = list(model.Capabilities(offer.Capabilities...))
	return offer
}
