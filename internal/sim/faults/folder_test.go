package faults

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

var errVanished = &model.Fault{Kind: model.FaultVanished, Msg: "the bid's folder has vanished"}

// folder is a bid's folder, as package mailbox keeps it on disk.
type folder struct {
	cluster *cluster
	bid     model.BidID
	tag     string
	spec    *model.Spec
	purpose wire.Bid

	offers    []mailbox.Offer // the grants that have not been withdrawn
	withdrawn []model.GrantID
	recall    *int
	records   []model.Record
	closed    bool
	vanished  bool

	submitted  bool
	allocation *allocation // while the scheduler has the bid
	life       *life       // while a pilot runs
	lives      int
	beats      int

	guests  []*folder // of a holder, until they have exited
	vacated bool
	decided bool // a guest has been admitted, or turned away
	exited  bool
}

// changed lets the broker know.
func (f *folder) changed() { f.cluster.link.report(f.bid) }

func (f *folder) offer(id model.GrantID) int {
	return slices.IndexFunc(f.offers, func(o mailbox.Offer) bool { return o.ID == id })
}

func (c *cluster) open(bid *model.Bid) (*folder, error) {
	f := c.byBid[bid.ID]
	if f == nil || f.vanished {
		return nil, errVanished
	}
	c.poke(tick / 10)
	return f, nil
}

func (c *cluster) Stage(_ context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	if c.byBid[bid.ID] == nil {
		f := &folder{cluster: c, bid: bid.ID, tag: bid.Tag, spec: spec, purpose: wire.Bid{
			MaxIdle: maxIdle, Time: spec.Limit(), Length: cmp.Or(bid.Time, spec.Limit()), Window: spec.Window, Skew: -c.link.node.skew,
		}}
		c.byBid[bid.ID], c.folders = f, append(c.folders, f)
	}
	return model.Place{Folder: bid.Tag}, nil
}

func (c *cluster) Look(_ context.Context, bid *model.Bid) (model.Report, error) {
	f := c.byBid[bid.ID]
	if f == nil || f.vanished {
		return model.Report{Bid: bid.ID, Vanished: true}, nil
	}
	r := model.Report{Bid: f.bid, Records: slices.Clone(f.records), Beat: f.beats + f.life.beats(), Exited: f.exited}
	for i := range r.Records {
		r.Records[i].At = r.Records[i].At.Add(c.link.node.skew)
	}
	return r, nil
}

func (c *cluster) Grant(ctx context.Context, bid *model.Bid, id model.GrantID, spec *model.Spec) error {
	return c.GrantRange(ctx, bid, id, &model.Range{}, spec)
}

func (c *cluster) GrantRange(_ context.Context, bid *model.Bid, id model.GrantID, tasks *model.Range, spec *model.Spec) error {
	f, err := c.open(bid)
	if err == nil && f.offer(id) < 0 && !slices.Contains(f.withdrawn, id) {
		f.offers = append(f.offers, mailbox.Offer{Grant: wire.Grant{
			ID: id, Time: spec.Limit(), Restartable: spec.Script != nil && spec.Script.Restartable && !bid.Hosted(),
			Array: &wire.Array{Tasks: tasks.Tasks, Lanes: tasks.Lanes},
		}})
		c.auditGrant(f)
	}
	return err
}

func (c *cluster) Recall(_ context.Context, bid *model.Bid, _ model.GrantID, from int) error {
	f, err := c.open(bid)
	if err == nil {
		c.seen["recall"]++
		f.recall = &from
	}
	return err
}

func (c *cluster) Withdraw(_ context.Context, bid *model.Bid, id model.GrantID) (claimed bool, err error) {
	f, err := c.open(bid)
	if err != nil {
		return false, err
	}
	if i := f.offer(id); i >= 0 && f.offers[i].Claims > 0 {
		return true, nil
	} else if i >= 0 {
		f.offers = slices.Delete(f.offers, i, i+1)
	}
	f.withdrawn = append(f.withdrawn, id)
	return false, nil
}

func (c *cluster) Lodge(_ context.Context, bid *model.Bid, _ *model.Spec) error {
	f, err := c.open(bid)
	if err != nil || f.exited {
		return err
	}
	if host := c.byBid[bid.Host.Bid]; host.vanished || host.vacated {
		f.turnAway(model.CauseRevoked, "its slot is over")
	} else if !slices.Contains(host.guests, f) {
		host.guests = append(host.guests, f)
	}
	return nil
}

func (c *cluster) Dismiss(_ context.Context, bid *model.Bid) error {
	if f, err := c.open(bid); err == nil {
		f.closed = true
		f.changed()
	}
	return nil
}

func (*cluster) Collect(context.Context, *model.Bid, *model.Spec, model.Harvest) (model.Delivery, error) {
	return model.Delivery{}, nil
}

// Tidy leaves the marks, as the real one does.
func (c *cluster) Tidy(ctx context.Context, bid *model.Bid) error {
	if f := c.byBid[bid.ID]; f != nil {
		c.folders = slices.DeleteFunc(c.folders, func(other *folder) bool { return other == f })
		f.vacate(model.CauseRevoked, "its slot is over")
	}
	return c.Dismiss(ctx, bid)
}

// vacate turns away the guests that wait in a holder's folder, and all that may yet come.
func (f *folder) vacate(cause model.Cause, why string) {
	f.vacated = true
	for _, guest := range f.guests {
		guest.turnAway(cause, why)
	}
}

func (f *folder) turnAway(cause model.Cause, why string) {
	if !f.decided {
		f.decided, f.exited = true, true
		f.records = append(f.records, model.Record{Life: "host", Seq: 1, At: f.cluster.time(), Kind: model.RecordLeft, Cause: cause, Detail: why})
		f.changed()
	}
}
