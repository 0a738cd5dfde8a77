package courier

import (
	"context"
	"strings"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/wire"
)

// renewCheck is how often the courier looks whether a renewal is due.
const renewCheck = 250 * time.Millisecond

// Lodge implements [site.Lodger].
func (c *Courier) Lodge(ctx context.Context, bid *model.Bid, spec *model.Spec) error {
	g := wire.Guest{Bid: bid.ID, Folder: bid.Place.Folder, Dir: bid.Place.Dir, Request: spec.Request, Time: spec.Limit()}
	if g.Lanes = spec.Lanes; g.Lanes > 0 {
		g.Request.Nodes, g.Request.MaxNodes = 1, 0 // a lane is on one node, however many processes a task has
	}
	if c.link.Here() && len(spec.SubmitEnv) > 0 {
		g.Env = platform.Env(spec.SubmitEnv).With(c.site.Environ()...)
	}
	_, err := relay.Lodge.Call(ctx, c.link, relay.Lodging{Host: mailbox.Box(bid.Host.Folder), Guest: g})
	return err
}

// batchSignal returns the signal that a script asks to be sent to itself, and not to its steps, or "".
func batchSignal(s *model.Script) string {
	for _, d := range s.DirectivesFor(model.DialectSlurm) {
		if to, signal, ok := strings.Cut(strings.ToUpper(d.Value), ":"); d.Name == "signal" && ok && strings.Contains(to, "B") {
			signal, _, _ = strings.Cut(signal, "@")
			return strings.TrimPrefix(signal, "SIG")
		}
	}
	return ""
}

// keepRenewing renews the bids that are followed, for as long as any of them needs it. It has a loop
// of its own so that a slow look at the folders does not cost a slot its lease.
func (c *Courier) keepRenewing(ctx context.Context) {
	for ctx.Err() == nil {
		due, more := c.dueForRenewal()
		if len(due) > 0 && c.link.Connected() {
			c.renew(ctx, due)
		}
		var again <-chan time.Time
		wake := c.newcomer
		if more {
			again, wake = time.After(renewCheck), nil
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-again:
		}
	}
}

// dueForRenewal returns the folders to renew now, and whether there are any to renew at all.
func (c *Courier) dueForRenewal() (due []mailbox.Box, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for box, f := range c.followed {
		if f.renewAt.IsZero() {
			continue
		}
		if more = true; time.Now().After(f.renewAt) {
			due, f.renewAt = append(due, box), time.Now().Round(0).Add(time.Second) // should it fail
		}
	}
	return due, more
}

func (c *Courier) renew(ctx context.Context, due []mailbox.Box) {
	skew, err := c.link.Skew(ctx)
	if err != nil {
		return
	}
	next, _ := relay.Renew.Call(ctx, c.link, relay.Renewing{Boxes: due, Skew: skew})
	c.mu.Lock()
	defer c.mu.Unlock()
	for box, after := range next {
		if f := c.followed[box]; f != nil && after == 0 {
			f.renewAt = time.Time{}
		} else if f != nil {
			f.renewAt = time.Now().Round(0).Add(after)
		}
	}
}
