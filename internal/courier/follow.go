package courier

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/stage"
)

// reconnectCheck is how often a follower whose link is down looks whether it is back.
const reconnectCheck = 200 * time.Millisecond

// follower is the bids whose folders a courier watches, with one call for all of them.
type follower struct {
	mu       sync.Mutex
	followed map[mailbox.Box]*followed
	restart  func()        // ends the current watch, so that the next takes in a new bid
	newcomer chan struct{} // tells the loop that renews of one
}

type followed struct {
	bid  model.Bid
	seen relay.Watched
	// fetching is set while its output is being copied, and again if more has come since.
	fetching, again bool
	renewAt         time.Time // zero once it is known to need no renewals
}

// Follow implements [site.Courier].
func (c *Courier) Follow(bid *model.Bid) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followed[box(bid)] = &followed{bid: *bid, seen: relay.Watched{Box: box(bid)}, renewAt: time.Now()}
	c.restart()
	select {
	case c.newcomer <- struct{}{}:
	default:
	}
}

// Unfollow implements [site.Courier].
func (c *Courier) Unfollow(bid *model.Bid) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.followed, box(bid)); len(c.followed) == 0 {
		c.restart()
	}
}

func (c *Courier) startFollowing(ctx context.Context) {
	c.followed, c.restart, c.newcomer = map[mailbox.Box]*followed{}, func() {}, make(chan struct{}, 1)
	go c.keepRenewing(ctx)
	go func() {
		for ctx.Err() == nil {
			c.watch(ctx)
		}
	}()
}

// watch makes one call, and passes on what it brings.
func (c *Courier) watch(ctx context.Context) {
	call, restart := context.WithCancel(ctx)
	defer restart()
	c.mu.Lock()
	c.restart = restart
	watched := make([]relay.Watched, 0, len(c.followed))
	for _, f := range c.followed {
		watched = append(watched, f.seen)
	}
	c.mu.Unlock()

	if len(watched) == 0 {
		<-call.Done()
		return
	}
	// Logging in is left to the core, which knows how often that may be tried.
	err := model.Faultf(model.FaultUnreachable, "the ssh session has ended")
	var changes relay.Changes
	if c.link.Connected() {
		changes, err = relay.Watch.Call(call, c.link, watched)
	}
	if err == nil {
		for i := range changes.Changes {
			c.take(ctx, &changes.Changes[i], changes.Now)
		}
		return
	}
	if call.Err() == nil && model.AsFault(err).CutsLink() {
		c.Observer.LinkLost(c.site.Key(), err)
	}
	select {
	case <-call.Done():
	case <-time.After(reconnectCheck):
	}
}

func (c *Courier) take(ctx context.Context, change *relay.Change, siteNow time.Time) {
	c.mu.Lock()
	f := c.followed[change.Box]
	if f == nil {
		c.mu.Unlock()
		return
	}
	printed := change.Cursor.Stdout != f.seen.Cursor.Stdout || change.Cursor.Stderr != f.seen.Cursor.Stderr
	news := len(change.Records) > 0 || change.Vanished != f.seen.Vanished || change.Cursor.Beat != f.seen.Cursor.Beat ||
		change.Cursor.Exited != f.seen.Cursor.Exited
	f.seen = change.Watched
	if f.again = f.again || printed; f.again && !f.fetching {
		f.fetching = true
		go c.keepUp(ctx, f)
	}
	c.mu.Unlock()
	if news {
		c.Observer.Reported(report(f.bid.ID, change, c.link.Now().Sub(siteNow)))
	}
}

// keepUp copies a job's output until it has caught up. After a failure the next heartbeat tries again.
func (c *Courier) keepUp(ctx context.Context, f *followed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for failed := false; f.again && !failed; f.again = f.again || failed {
		f.again = false
		c.mu.Unlock()
		failed = !c.link.Connected() || c.copyLogs(ctx, &f.bid, false) != nil
		c.mu.Lock()
	}
	f.fetching = false
}

// copyLogs brings the broker's copy of a bid's output up to date. The last copy is made durable,
// because the original is about to be tidied away.
func (c *Courier) copyLogs(ctx context.Context, bid *model.Bid, last bool) error {
	for _, stream := range []logs.Stream{logs.Stdout, logs.Stderr} {
		to, err := c.Logs.Open(bid.Job, bid.ID, stream)
		if err != nil {
			return err
		}
		size, err := stage.Append(ctx, c.link, box(bid).Path(string(stream)), to, func(int64) { c.Observer.Printed(bid.Job) })
		if err == nil && last && size > 0 {
			err = to.Sync()
		}
		if err := errors.Join(err, to.Close()); err != nil {
			return err
		}
	}
	return nil
}

// report turns a change into a report, moving its times from the site's clock to the broker's.
func report(bid model.BidID, change *relay.Change, behind time.Duration) model.Report {
	if behind.Abs() < time.Second { // no more than the delay of the reply may be
		behind = 0
	}
	for i := range change.Records {
		change.Records[i].At = change.Records[i].At.Add(behind)
	}
	return model.Report{
		Bid: bid, Records: change.Records, Beat: change.Cursor.Beat,
		Vanished: change.Vanished, Exited: change.Cursor.Exited, Log: change.Log,
	}
}
