package tether

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site"
)

// Options is what a courier is made of. It has one of Login and Shell.
type Options struct {
	Site   config.Site
	Shared courier.Shared
	Hub    *Hub
	// Driver is asked whether an allocation that is out of reach has ended. Its entries must have their tags.
	Driver site.Driver
	Now    func() time.Time // the broker's clock; nil for the real one

	// Login reaches the host where bids are submitted. Stage leaves a script there that calls the hub.
	Login *link.Link
	// Shell starts "sh" in the allocation of a bid, which runs [Waiting], and returns its input and output. It may
	// wait for the allocation to start, and is called again after an error or when the stream ends. The bid may
	// lack its handle. A fault that is a refusal fails a bid whose pilot has not started.
	Shell func(ctx context.Context, bid *model.Bid) (io.ReadWriteCloser, error)
}

// Courier implements [site.Courier], [site.Lodger] and [site.Dispatcher] for one site.
type Courier struct {
	Options
	ctx context.Context
	mux *courier.Mux

	mu          sync.Mutex
	allocations map[string]*allocation // by tag

	listingMu sync.Mutex
	askedAt   time.Time
	listing   listing
}

// Open returns a courier, which takes over from the site's last and serves until ctx ends.
func Open(ctx context.Context, o Options) (*Courier, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	c := &Courier{Options: o, ctx: ctx, allocations: map[string]*allocation{}}
	c.mux = courier.NewMux(ctx, o.Site, o.Shared, func(tag string) (*link.Link, error) {
		if a := c.allocation(tag); a != nil {
			return a.link, nil
		}
		return nil, errGone
	})
	o.Hub.mu.Lock()
	defer o.Hub.mu.Unlock()
	if err := c.load(); err != nil {
		return nil, err
	}
	if o.Hub.couriers == nil {
		o.Hub.couriers = map[string]*Courier{}
	}
	o.Hub.couriers[o.Site.Key()] = c
	return c, nil
}

func (c *Courier) allocation(tag string) *allocation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allocations[tag]
}

// of returns the allocation that a bid runs in, or nil if that is forgotten.
func (c *Courier) of(bid *model.Bid) *allocation {
	a := c.allocation(courier.AllocationTag(bid))
	if a != nil && !bid.Hosted() && bid.Handle.ID != "" {
		a.handled.Store(new(bid.Handle))
	}
	return a
}

// inside returns the bid with the folders that it has in its allocation.
func (c *Courier) inside(a *allocation, bid *model.Bid) *model.Bid {
	bid = new(*bid)
	if place := a.read().Place; bid.Hosted() {
		bid.Host.Folder = place.Folder
	} else {
		bid.Place = place
	}
	return bid
}

// via makes a call in a bid's allocation. If that is out of reach, the scheduler tells whether it is gone.
func via[R any](ctx context.Context, c *Courier, bid *model.Bid, call func(*model.Bid) (R, error)) (result R, err error) {
	a := c.of(bid)
	switch {
	case a == nil:
		return result, errGone
	case a.read().Life == "":
		return result, model.Faultf(model.FaultAdrift, adrift)
	}
	result, err = call(c.inside(a, bid))
	if is(err, model.FaultAdrift) {
		if c.ended(ctx, a) && !a.link.Connected() {
			return result, errGone
		}
		c.pursue(a)
	}
	return result, err
}

func (c *Courier) do(ctx context.Context, bid *model.Bid, call func(*model.Bid) error) error {
	_, err := via(ctx, c, bid, func(bid *model.Bid) (struct{}, error) { return struct{}{}, call(bid) })
	return err
}

func is(err error, kind model.FaultKind) bool { return err != nil && model.AsFault(err).Kind == kind }

// unstarted returns the allocation of a bid if no pilot has run there.
func (c *Courier) unstarted(bid *model.Bid) *allocation {
	if a := c.of(bid); a != nil && a.read().Life == "" {
		return a
	}
	return nil
}

// Stage implements [site.Courier]. Only a guest's files are copied now, and the others' when their tether connects.
func (c *Courier) Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	if bid.Hosted() {
		return via(ctx, c, bid, func(inside *model.Bid) (model.Place, error) {
			if err := c.markUntidied(bid, true); err != nil {
				return model.Place{}, err
			}
			return c.mux.Stage(ctx, inside, spec)
		})
	}
	if spec.Hold && spec.Request.Nodes > 1 {
		return model.Place{}, model.Faultf(model.FaultImpossible, "its nodes share no folder, so a slot there has one node")
	}
	// What is wrong with the inputs shows now, and no allocation waits for a download.
	downloads, err := c.Shared.Depot.Download(ctx, bid.Owner, cmp.Or(spec.Parent, bid.Job), spec)
	if err == nil {
		_, err = c.Shared.Scanner.Scan(ctx, spec, downloads...)
	}
	if err != nil {
		return model.Place{}, err
	}
	// The node's home folder is not known yet, so it is shown as "~".
	const home = "/~"
	place := courier.Place(relay.Info{Workdir: Workdir(c.Site, bid.Tag), Home: home}, false, bid, spec)
	if rest, err := filepath.Rel(home, place.Dir); err == nil && filepath.IsLocal(rest) {
		place.Dir = filepath.Join("~", rest)
	}
	place.Apart = true
	var token string
	if c.Login != nil {
		if place.Folder, token, err = c.leaveScript(ctx, bid); err != nil {
			return model.Place{}, err
		}
	}
	a := c.of(bid)
	if a == nil {
		a = c.add(&record{Bid: bid, Untidied: []string{bid.Tag}})
	}
	return place, c.update(a, func(r *record) error {
		if r.Bid, r.Spec = bid, spec; token != "" {
			r.Token = hash(token)
		}
		return nil
	})
}

// markUntidied records whether a bid has files in its allocation.
func (c *Courier) markUntidied(bid *model.Bid, untidied bool) error {
	a := c.of(bid)
	if a == nil {
		return errGone
	}
	return c.update(a, func(r *record) error {
		if r.Untidied = slices.DeleteFunc(r.Untidied, func(tag string) bool { return tag == bid.Tag }); untidied {
			r.Untidied = append(r.Untidied, bid.Tag)
		}
		return nil
	})
}

// Follow implements [site.Courier].
func (c *Courier) Follow(bid *model.Bid) {
	a := c.of(bid)
	if a == nil {
		return
	}
	if !bid.Hosted() {
		a.followed.Store(bid)
		c.pursue(a)
	}
	if a.read().Life != "" {
		c.mux.Follow(c.inside(a, bid))
	}
}

// Unfollow implements [site.Courier].
func (c *Courier) Unfollow(bid *model.Bid) {
	if a := c.of(bid); a != nil {
		if !bid.Hosted() {
			a.followed.Store(nil)
		}
		c.mux.Unfollow(c.inside(a, bid))
	}
}

// Look implements [site.Courier].
func (c *Courier) Look(ctx context.Context, bid *model.Bid) (model.Report, error) {
	if a := c.unstarted(bid); a != nil {
		return model.Report{Bid: bid.ID, Log: c.whyUnstarted(ctx, a, bid)}, nil
	}
	report, err := via(ctx, c, bid, func(bid *model.Bid) (model.Report, error) { return c.mux.Look(ctx, bid) })
	if is(err, model.FaultVanished) {
		return model.Report{Bid: bid.ID, Vanished: true}, nil
	}
	return report, err
}

// Grant implements [site.Courier].
func (c *Courier) Grant(ctx context.Context, bid *model.Bid, id model.GrantID, spec *model.Spec) error {
	return c.do(ctx, bid, func(bid *model.Bid) error { return c.mux.Grant(ctx, bid, id, spec) })
}

// GrantRange implements [site.Dispatcher].
func (c *Courier) GrantRange(ctx context.Context, bid *model.Bid, id model.GrantID, tasks *model.Range, spec *model.Spec) error {
	return c.do(ctx, bid, func(bid *model.Bid) error { return c.mux.GrantRange(ctx, bid, id, tasks, spec) })
}

// Recall implements [site.Dispatcher].
func (c *Courier) Recall(ctx context.Context, bid *model.Bid, id model.GrantID, from int) error {
	return c.do(ctx, bid, func(bid *model.Bid) error { return c.mux.Recall(ctx, bid, id, from) })
}

// Lodge implements [site.Lodger].
func (c *Courier) Lodge(ctx context.Context, bid *model.Bid, spec *model.Spec) error {
	return c.do(ctx, bid, func(bid *model.Bid) error { return c.mux.Lodge(ctx, bid, spec) })
}

// Withdraw implements [site.Courier].
func (c *Courier) Withdraw(ctx context.Context, bid *model.Bid, id model.GrantID) (bool, error) {
	if c.unstarted(bid) != nil { // nothing can have been granted
		return false, nil
	}
	return via(ctx, c, bid, func(bid *model.Bid) (bool, error) { return c.mux.Withdraw(ctx, bid, id) })
}

// Dismiss implements [site.Courier].
func (c *Courier) Dismiss(ctx context.Context, bid *model.Bid) error {
	if a := c.unstarted(bid); a != nil && !bid.Hosted() {
		err := c.update(a, func(r *record) error {
			r.Closed = r.Life == ""
			return nil
		})
		if err != nil || a.read().Closed {
			return err
		}
	}
	return courier.UnlessGone(c.do(ctx, bid, func(bid *model.Bid) error { return c.mux.Dismiss(ctx, bid) }))
}

// Collect implements [site.Courier].
func (c *Courier) Collect(ctx context.Context, bid *model.Bid, spec *model.Spec, harvest model.Harvest) (model.Delivery, error) {
	delivery, err := via(ctx, c, bid, func(bid *model.Bid) (model.Delivery, error) { return c.mux.Collect(ctx, bid, spec, harvest) })
	if errors.Is(err, errGone) { // asking again would only keep its user waiting
		return model.Delivery{Incomplete: true, Notices: []string{"the results could not be fetched: " + err.Error()}}, nil
	}
	return delivery, err
}

// Tidy implements [site.Courier]. The tether is let go once the bid and all its guests are tidied, and removes
// all that it has. One that is out of reach learns of that when it calls, or leaves after max_idle.
func (c *Courier) Tidy(ctx context.Context, bid *model.Bid) error {
	if a := c.of(bid); a != nil {
		if a.link.Connected() {
			_ = c.mux.Tidy(ctx, c.inside(a, bid)) // what is left goes with the allocation
		}
		if err := c.markUntidied(bid, false); courier.UnlessGone(err) != nil {
			return err
		}
		if len(a.read().Untidied) == 0 {
			_, _ = relay.Release.Call(ctx, a.link, false)
			if err := c.forget(a); err != nil {
				return err
			}
		}
	}
	if c.Login == nil || bid.Hosted() {
		return nil
	}
	return c.removeScript(ctx, bid)
}
