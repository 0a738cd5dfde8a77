package delegate

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

func (c *carrier) Follow(bid *model.Bid) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.followed[bid.ID]; stop != nil {
		stop()
	}
	ctx, stop := context.WithCancel(c.ctx)
	c.followed[bid.ID] = stop
	go c.follow(ctx, bid)
}

func (c *carrier) Unfollow(bid *model.Bid) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.followed[bid.ID]; stop != nil {
		stop()
		delete(c.followed, bid.ID)
	}
}

// follow reports each answer, which stands for a heartbeat.
func (c *carrier) follow(ctx context.Context, bid *model.Bid) {
	var last *Status
	copying := make(chan struct{}, 1)
	for beat := 1; ctx.Err() == nil; beat++ {
		s, err := c.service.Status(ctx, bid, last)
		if err != nil {
			if ctx.Err() == nil && model.AsFault(err).CutsLink() {
				c.Observer.LinkLost(c.site.Key(), err)
			}
			Pause(ctx, min(c.site.Poll, model.HeartbeatInterval))
			continue
		}
		if last = &s; !s.StartedAt.IsZero() && s.EndedAt.IsZero() && len(copying) == 0 {
			copying <- struct{}{}
			go func() {
				_ = c.service.CopyLogs(ctx, bid, s, true) // the next try carries on
				<-copying
			}()
		}
		if s.ID != "" {
			c.Observer.Reported(model.Report{Bid: bid.ID, Records: Records(bid, s), Beat: beat})
		}
		if !s.EndedAt.IsZero() {
			return
		}
	}
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Records tells of a job as of one life. The same news always has the same number.
func Records(bid *model.Bid, s Status) (all []model.Record) {
	add := func(r model.Record) {
		r.Life, r.Seq = "delegate", len(all)+1
		all = append(all, r)
	}
	started, ended := !s.StartedAt.IsZero(), !s.EndedAt.IsZero()
	if !started && !ended {
		return nil
	}
	add(model.Record{Kind: model.RecordUp, At: cmp.Or(s.StartedAt, s.EndedAt), NativeID: s.ID, Nodes: strings.Fields(s.Where)})
	if started {
		add(model.Record{Kind: model.RecordReady, At: s.StartedAt})
		add(model.Record{Kind: model.RecordStarted, At: s.StartedAt, Grant: bid.Grant, Run: 1})
	}
	switch {
	case ended && started && s.Result != nil:
		add(model.Record{Kind: model.RecordEnded, At: s.EndedAt, Grant: bid.Grant, Run: 1, Result: s.Result, Bill: s.Bill})
		add(model.Record{Kind: model.RecordLeft, At: s.EndedAt, Cause: s.Result.Cause})
	case ended:
		add(model.Record{Kind: model.RecordLeft, At: s.EndedAt, Cause: model.CauseBroken, Detail: s.Reason})
	}
	return all
}

// Look takes a job that the service once had, and has no more, for one whose folder has vanished.
func (c *carrier) Look(ctx context.Context, bid *model.Bid) (model.Report, error) {
	s, err := c.service.Status(ctx, bid, nil)
	return model.Report{Bid: bid.ID, Records: Records(bid, s), Vanished: err == nil && s.ID == "" && bid.Handle.ID != "", Log: s.Reason}, err
}
