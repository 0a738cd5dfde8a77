package courier

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
)

// Reach returns the link to the relay in the allocation of the bid with that tag, and the same one each
// time. It does not block. Its error is a fault of the kind vanished once the allocation is gone for good.
type Reach func(tag string) (*link.Link, error)

// Mux is the courier of a site where each allocation has its own disk, and so its own relay. A guest's is
// its host's. Trouble with one allocation is no trouble with the site.
type Mux struct {
	ctx    context.Context
	site   config.Site
	shared Shared
	reach  Reach

	mu       sync.Mutex
	couriers map[string]*muxed
}

type muxed struct {
	*Courier
	stop func()
}

// NewMux returns a courier, which follows bids until ctx ends.
func NewMux(ctx context.Context, settings config.Site, shared Shared, reach Reach) *Mux {
	shared.Observer = unalarmed{shared.Observer}
	return &Mux{ctx: ctx, site: settings, shared: shared, reach: reach, couriers: map[string]*muxed{}}
}

type unalarmed struct{ Observer }

func (unalarmed) LinkLost(string, error) {}

// AllocationTag returns the tag of the bid in whose allocation a bid runs: its host's, or its own.
func AllocationTag(bid *model.Bid) string {
	if bid.Hosted() {
		return filepath.Base(bid.Host.Folder)
	}
	return bid.Tag
}

func (m *Mux) courier(bid *model.Bid) (*Courier, error) {
	tag := AllocationTag(bid)
	l, err := m.reach(tag)
	if err != nil {
		m.Drop(tag)
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.couriers[tag] == nil {
		ctx, stop := context.WithCancel(m.ctx)
		m.couriers[tag] = &muxed{New(ctx, m.site, l, m.shared), stop}
	}
	return m.couriers[tag].Courier, nil
}

// Drop forgets an allocation that is gone.
func (m *Mux) Drop(tag string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.couriers[tag]; c != nil {
		c.stop()
		delete(m.couriers, tag)
	}
}

func via[R any](m *Mux, bid *model.Bid, call func(*Courier) (R, error)) (result R, err error) {
	c, err := m.courier(bid)
	if err == nil {
		result, err = call(c)
	}
	return result, Adrift(err)
}

// Adrift turns a broken link to one allocation into a fault that does not cut its site off.
func Adrift(err error) error {
	if f := model.AsFault(err); f != nil && f.CutsLink() {
		return model.Faultf(model.FaultAdrift, "%s", f.Msg)
	}
	return err
}

func (m *Mux) do(bid *model.Bid, call func(*Courier) error) error {
	_, err := via(m, bid, func(c *Courier) (struct{}, error) { return struct{}{}, call(c) })
	return err
}

// UnlessGone takes an allocation that is gone for one that needs nothing more.
func UnlessGone(err error) error {
	if f := model.AsFault(err); f != nil && f.Kind == model.FaultVanished {
		return nil
	}
	return err
}

// Stage implements [site.Courier].
func (m *Mux) Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	return via(m, bid, func(c *Courier) (model.Place, error) { return c.Stage(ctx, bid, spec) })
}

// Follow implements [site.Courier].
func (m *Mux) Follow(bid *model.Bid) {
	if c, err := m.courier(bid); err == nil {
		c.Follow(bid)
	}
}

// Unfollow implements [site.Courier].
func (m *Mux) Unfollow(bid *model.Bid) {
	if c, err := m.courier(bid); err == nil {
		c.Unfollow(bid)
	}
}

// Look implements [site.Courier].
func (m *Mux) Look(ctx context.Context, bid *model.Bid) (model.Report, error) {
	report, err := via(m, bid, func(c *Courier) (model.Report, error) { return c.Look(ctx, bid) })
	if err != nil && UnlessGone(err) == nil {
		return model.Report{Bid: bid.ID, Vanished: true}, nil
	}
	return report, err
}

// Grant implements [site.Courier].
func (m *Mux) Grant(ctx context.Context, bid *model.Bid, id model.GrantID, spec *model.Spec) error {
	return m.do(bid, func(c *Courier) error { return c.Grant(ctx, bid, id, spec) })
}

// GrantRange implements [site.Dispatcher].
func (m *Mux) GrantRange(ctx context.Context, bid *model.Bid, id model.GrantID, tasks *model.Range, spec *model.Spec) error {
	return m.do(bid, func(c *Courier) error { return c.GrantRange(ctx, bid, id, tasks, spec) })
}

// Recall implements [site.Dispatcher].
func (m *Mux) Recall(ctx context.Context, bid *model.Bid, id model.GrantID, from int) error {
	return m.do(bid, func(c *Courier) error { return c.Recall(ctx, bid, id, from) })
}

// Lodge implements [site.Lodger].
func (m *Mux) Lodge(ctx context.Context, bid *model.Bid, spec *model.Spec) error {
	return m.do(bid, func(c *Courier) error { return c.Lodge(ctx, bid, spec) })
}

// Withdraw implements [site.Courier].
func (m *Mux) Withdraw(ctx context.Context, bid *model.Bid, id model.GrantID) (bool, error) {
	return via(m, bid, func(c *Courier) (bool, error) { return c.Withdraw(ctx, bid, id) })
}

// Dismiss implements [site.Courier].
func (m *Mux) Dismiss(ctx context.Context, bid *model.Bid) error {
	return UnlessGone(m.do(bid, func(c *Courier) error { return c.Dismiss(ctx, bid) }))
}

// Collect implements [site.Courier].
func (m *Mux) Collect(ctx context.Context, bid *model.Bid, spec *model.Spec, harvest model.Harvest) (model.Delivery, error) {
	return via(m, bid, func(c *Courier) (model.Delivery, error) { return c.Collect(ctx, bid, spec, harvest) })
}

// Tidy implements [site.Courier].
func (m *Mux) Tidy(ctx context.Context, bid *model.Bid) error {
	return UnlessGone(m.do(bid, func(c *Courier) error { return c.Tidy(ctx, bid) }))
}
