// Package courier implements [site.Courier] for sites whose pilots share a folder with the relay.
package courier

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/stage"
	"github.com/berth/berth/internal/wire"
)

// Observer hears what a courier has to say unasked. Its methods must not block for long.
type Observer interface {
	site.Listener
	// Copying tells how far a copy to or from a bid's site is. A total of 0 ends it.
	Copying(job model.JobID, bid model.BidID, done, total int64)
	// Printed says that a job's logs have grown.
	Printed(job model.JobID)
}

// Shared is what the couriers of all sites have in common.
type Shared struct {
	Binaries *link.Binaries
	Scanner  *stage.Scanner
	Depot    *stage.Depot // only jobs with URLs need one
	Logs     logs.Dir
	Observer Observer
}

// Courier serves one site.
type Courier struct {
	Shared
	site   config.Site
	link   *link.Link
	sender *stage.Sender
	follower
}

// New returns a courier, which follows bids until ctx ends.
func New(ctx context.Context, settings config.Site, l *link.Link, shared Shared) *Courier {
	c := &Courier{Shared: shared, site: settings, link: l, sender: stage.NewSender(settings.Name, l)}
	c.startFollowing(ctx)
	return c
}

func box(bid *model.Bid) mailbox.Box { return mailbox.Box(bid.Place.Folder) }

// Grant implements [site.Courier].
func (c *Courier) Grant(ctx context.Context, bid *model.Bid, id model.GrantID, spec *model.Spec) error {
	return c.GrantRange(ctx, bid, id, &model.Range{Tasks: model.Tasks{{From: spec.Task, To: spec.Task + 1}}}, spec)
}

// GrantRange implements [site.Dispatcher]. The range counts only for a child of an array.
func (c *Courier) GrantRange(ctx context.Context, bid *model.Bid, id model.GrantID, tasks *model.Range, spec *model.Spec) error {
	g := wire.Grant{ID: id, Name: spec.Name, Command: c.command(bid, spec, spec.Command), Time: spec.Limit()}
	if s := spec.Script; s != nil && !spec.Hold {
		g.Command.Argv = slices.Concat([]string{box(bid).Path(mailbox.Script)}, spec.Command[1:])
		g.Streams, g.Layout, g.Restartable, g.Warning = s.Streams, &spec.Request, s.Restartable && !bid.Hosted(), s.Warning
		g.Dialect, g.Native = s.Dialect, string(s.Dialect) == c.site.Kind && (s.Dialect == model.DialectPBS || s.Dialect == model.DialectGridEngine)
		if bid.Hosted() {
			g.Signal = batchSignal(s)
		}
	}
	if a := spec.Array; a != nil && !spec.Hold {
		g.Array = &wire.Array{Job: spec.Parent, IDs: a.IDs, Lines: a.Lines != "", Tasks: tasks.Tasks, Lanes: tasks.Lanes}
	}
	_, err := relay.Grant.Call(ctx, c.link, relay.Granting{Box: box(bid), Grant: wire.Encode(g)})
	return err
}

// Recall implements [site.Dispatcher].
func (c *Courier) Recall(ctx context.Context, bid *model.Bid, id model.GrantID, from int) error {
	_, err := relay.Recall.Call(ctx, c.link, relay.Recalling{Box: box(bid), ID: id, From: from})
	return err
}

// Withdraw implements [site.Courier].
func (c *Courier) Withdraw(ctx context.Context, bid *model.Bid, id model.GrantID) (bool, error) {
	if bid.Place.Apart { // its claims are not in this folder
		return false, model.Faultf(model.FaultVanished, "the bid was made while its site had shared: false")
	}
	return relay.Withdraw.Call(ctx, c.link, relay.Granting{Box: box(bid), ID: id})
}

// Dismiss implements [site.Courier]. It takes a last look, because the folder is about to be tidied,
// and a pilot may have come and gone while nobody was watching.
func (c *Courier) Dismiss(ctx context.Context, bid *model.Bid) error {
	if _, err := relay.Dismiss.Call(ctx, c.link, box(bid)); err != nil {
		return err
	}
	if last, err := c.Look(ctx, bid); err == nil && len(last.Records) > 0 {
		c.Observer.Reported(last)
	}
	return nil
}

// Look implements [site.Courier]. Of a long journal it returns the last page, once the observer has
// had the others.
func (c *Courier) Look(ctx context.Context, bid *model.Bid) (model.Report, error) {
	for seen := (relay.Watched{Box: box(bid)}); ; {
		changes, err := relay.Look.Call(ctx, c.link, seen)
		if err != nil {
			return model.Report{}, err
		}
		change := &changes.Changes[0]
		page := report(bid.ID, change, c.link.Now().Sub(changes.Now))
		if !change.More {
			return page, nil
		}
		c.Observer.Reported(page)
		seen = change.Watched
	}
}

// Tidy implements [site.Courier].
func (c *Courier) Tidy(ctx context.Context, bid *model.Bid) error {
	place := bid.Place
	if place.Folder == "" { // its staging was cut short, so it may have either folder
		info, err := c.link.Info(ctx)
		if err != nil {
			return err
		}
		place = relay.OwnPlace(info.Workdir, bid.Tag)
	}
	tidying := relay.Tidying{Box: mailbox.Box(place.Folder), Ran: bid.Won}
	if place.Made {
		tidying.Dir = place.Dir
	}
	_, err := relay.Tidy.Call(ctx, c.link, tidying)
	return err
}

func (c *Courier) progress(bid *model.Bid) stage.Progress {
	return func(done, total int64) { c.Observer.Copying(bid.Job, bid.ID, done, total) }
}
