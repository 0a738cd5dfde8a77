package tether

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
)

const adrift = "its allocation is not connected to the broker"

var (
	errGone      = model.Faultf(model.FaultVanished, "its allocation has ended, and its files with it")
	errNotWanted = errors.New("it was started again, without its files")
)

// attach serves one connection of a tether, until that ends.
func (c *Courier) attach(a *allocation, in io.Reader, out io.WriteCloser) error {
	conn, err := relay.Connect(in, out)
	if err != nil {
		return err
	}
	conn.Ended = adrift
	defer conn.Close()
	switch err := c.greet(a, conn); {
	case err == nil:
	case a.ctx.Err() != nil, model.AsFault(err).CutsLink():
		return err
	default:
		if !errors.Is(err, errNotWanted) && a.read().Life == "" {
			c.fail(a, model.AsFault(err))
		} else if !errors.Is(err, errNotWanted) { // its pilot may be running, so it is left to call again
			return err
		}
		_, _ = relay.Release.Call(a.ctx, conn, false)
		return err
	}
	select {
	case <-conn.Done():
	case <-a.ctx.Done():
	}
	return nil
}

// greet stages the bid if no tether has it yet, and sees to it that its pilot has been started.
func (c *Courier) greet(a *allocation, conn *relay.Conn) error {
	info, err := relay.Hello.Call(a.ctx, conn, false)
	if err != nil {
		return err
	}
	a.greeting.Lock()
	defer a.greeting.Unlock()
	a.fedAt.Store(new(time.Now()))
	r := a.read()
	if r.Life == "" && !r.Closed {
		if err := c.furnish(a, conn, info); err != nil {
			return err
		}
		r = a.read()
	}
	if r.Life != info.Life || r.Life == "" {
		return errNotWanted
	}
	if _, err := relay.Launch.Call(a.ctx, conn, mailbox.Box(r.Place.Folder)); err != nil {
		return err
	}
	a.link.Feed(conn, info)
	if bid := a.followed.Load(); bid != nil {
		c.mux.Follow(c.inside(a, bid))
		if a.followed.Load() == nil {
			c.mux.Unfollow(c.inside(a, bid))
		}
	}
	return nil
}

// furnish does the ordinary staging, over a link that no other call can use yet.
func (c *Courier) furnish(a *allocation, conn *relay.Conn, info relay.Info) error {
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	l := link.Fed(adrift)
	l.Now = c.Now
	l.Feed(conn, info)
	r := a.read()
	place, err := courier.New(ctx, c.Site, l, c.Shared).Stage(ctx, r.Bid, r.Spec)
	if err != nil {
		return err
	}
	return c.update(a, func(r *record) error {
		if r.Closed {
			return errNotWanted
		}
		r.Life, r.Place, r.Spec = info.Life, place, nil
		return nil
	})
}

// fail speaks for a pilot that can't be started.
func (c *Courier) fail(a *allocation, why *model.Fault) {
	a.complain(why)
	left := model.Record{Life: "tether", Seq: 1, At: c.Now(), Kind: model.RecordLeft, Cause: model.CauseBroken, Detail: why.Msg}
	if why.Kind == model.FaultImpossible {
		left.Cause = model.CauseUnfit
	}
	c.Shared.Observer.Reported(model.Report{Bid: a.read().Bid.ID, Records: []model.Record{left}})
}

// listingLag is how long a scheduler may go on showing an allocation as waiting after it has started.
const listingLag = 30 * time.Second

// listing is the courier's own latest look at the scheduler. The core stops asking about a bid that has ended,
// and its results may still be awaited.
type listing struct {
	at      time.Time
	entries []model.Entry
}

// ended reports whether the scheduler has shown that an allocation that is out of reach runs no more. It asks
// no more often than the site's poll allows.
func (c *Courier) ended(ctx context.Context, a *allocation) bool {
	c.listingMu.Lock()
	defer c.listingMu.Unlock()
	if time.Since(c.askedAt) >= c.Site.Poll {
		var clusters []string
		c.mu.Lock()
		for _, other := range c.allocations {
			if name := other.handled.Load().Cluster; name != "" && !slices.Contains(clusters, name) {
				clusters = append(clusters, name)
			}
		}
		c.mu.Unlock()
		c.askedAt = time.Now()
		if snapshot, err := c.Driver.Snapshot(ctx, clusters); err == nil {
			c.listing = listing{c.askedAt, snapshot.Entries}
		}
	}
	tag, handle, age := a.read().Bid.Tag, *a.handled.Load(), c.listing.at.Sub(*a.fedAt.Load())
	return age > 0 && !slices.ContainsFunc(c.listing.entries, func(e model.Entry) bool {
		requeued := e.Phase == model.PhaseWaiting && age > listingLag
		return (e.Tag == tag || e.Tag == "" && e.Handle == handle) && e.Phase != model.PhaseEnded && !requeued
	})
}
