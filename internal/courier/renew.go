package courier

import (
	"context"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/relay"
)

// renewCheck is how often the courier looks whether a renewal is due.
const renewCheck = 250 * time.Millisecond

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
