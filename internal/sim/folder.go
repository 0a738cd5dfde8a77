package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// folder is a bid's folder, as package mailbox keeps it on disk.
type folder struct {
	cluster *cluster
	bid     model.BidID
	tag     string
	outcome int
	purpose wire.Bid

	offers    []mailbox.Offer // the grants that have not been withdrawn
	withdrawn []model.GrantID
	records   []model.Record
	closed    bool

	queued *queued // while the scheduler has the bid
	life   *life   // while a pilot runs
	lives  int
	beats  int // of the lives that are over

	followed bool
	reported int // how many records the broker has been sent
}

// open returns a bid's folder, or why the broker can't get at it.
func (c *cluster) open(bid *model.Bid) (*folder, error) {
	switch f := c.folders[bid.ID]; {
	case c.linkCuts > 0:
		return nil, errLinkDown
	case f == nil:
		return nil, errVanished
	default:
		return f, nil
	}
}

// Stage implements [site.Courier].
func (c *cluster) Stage(_ context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	if c.linkCuts > 0 {
		return model.Place{}, errLinkDown
	}
	if c.folders[bid.ID] == nil {
		c.folders[bid.ID] = &folder{
			cluster: c, bid: bid.ID, tag: bid.Tag, outcome: int(c.world.submitted[bid.Job-1]),
			purpose: wire.Bid{MaxIdle: maxIdle, Time: spec.Limit(), Length: cmp.Or(bid.Time, spec.Limit()), Window: spec.Window},
		}
	}
	return model.Place{Folder: bid.Tag}, c.reply()
}

// Follow implements [site.Courier].
func (c *cluster) Follow(bid *model.Bid) {
	if f := c.folders[bid.ID]; f != nil {
		if f.followed, f.reported = true, 0; len(f.records) > 0 {
			f.report()
		}
	}
}

// Unfollow implements [site.Courier].
func (c *cluster) Unfollow(bid *model.Bid) {
	if f := c.folders[bid.ID]; f != nil {
		f.followed = false
	}
}

func (c *cluster) following() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.folders)), func(f *folder) bool { return f.followed })
}

func (c *cluster) reportAll() {
	for _, id := range slices.Sorted(maps.Keys(c.folders)) {
		c.folders[id].report()
	}
}

// report has what the folder now holds reach the broker after its reaction time.
func (f *folder) report() {
	w, written := f.cluster.world, len(f.records)
	w.after(w.Reaction+f.cluster.latency(), func() {
		if f.followed && f.cluster.linkCuts == 0 && written > f.reported {
			r := f.read(f.reported, written)
			f.reported = written
			w.tell(broker.Reported{Report: r})
		}
	})
}

func (f *folder) read(from, to int) model.Report {
	return model.Report{Bid: f.bid, Records: f.records[from:to:to], Beat: f.beats + f.life.beats()}
}

// Look implements [site.Courier].
func (c *cluster) Look(_ context.Context, bid *model.Bid) (model.Report, error) {
	switch f, err := c.open(bid); {
	case err == nil:
		return f.read(0, len(f.records)), c.reply()
	case c.linkCuts > 0:
		return model.Report{}, err
	}
	return model.Report{Vanished: true}, c.reply()
}

// Grant implements [site.Courier].
func (c *cluster) Grant(_ context.Context, bid *model.Bid, id model.GrantID, spec *model.Spec) error {
	f, err := c.open(bid)
	if err != nil {
		return err
	}
	if f.offer(id) < 0 && !slices.Contains(f.withdrawn, id) {
		g := wire.Grant{ID: id, Time: spec.Request.Time}
		f.offers = append(f.offers, mailbox.Offer{Grant: g})
		f.life.notice()
	}
	return c.reply()
}

func (f *folder) offer(id model.GrantID) int {
	for i := range f.offers {
		if f.offers[i].ID == id {
			return i
		}
	}
	return -1
}

// Withdraw implements [site.Courier].
func (c *cluster) Withdraw(_ context.Context, bid *model.Bid, id model.GrantID) (claimed bool, err error) {
	f, err := c.open(bid)
	if err != nil {
		return false, err
	}
	if i := f.offer(id); i >= 0 && f.offers[i].Claims > 0 {
		return true, c.reply()
	} else if i >= 0 {
		f.offers = slices.Delete(f.offers, i, i+1)
	}
	f.withdrawn = append(f.withdrawn, id)
	return false, c.reply()
}

// Dismiss implements [site.Courier].
func (c *cluster) Dismiss(_ context.Context, bid *model.Bid) error {
	if c.linkCuts > 0 {
		return errLinkDown
	}
	if f := c.folders[bid.ID]; f != nil {
		f.closed = true
		f.life.notice()
	}
	return c.reply()
}

// Collect implements [site.Courier].
func (c *cluster) Collect(context.Context, *model.Bid, *model.Spec, model.Harvest) (model.Delivery, error) {
	if c.linkCuts > 0 {
		return model.Delivery{}, errLinkDown
	}
	return model.Delivery{}, c.reply()
}

// Tidy implements [site.Courier].
func (c *cluster) Tidy(ctx context.Context, bid *model.Bid) error {
	err := c.Dismiss(ctx, bid)
	if c.linkCuts == 0 {
		delete(c.folders, bid.ID)
	}
	return err
}

// maxIdle is every simulated site's max_idle.
const maxIdle = 5 * time.Minute
