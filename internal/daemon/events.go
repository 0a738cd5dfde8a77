package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// feedPatience is how long a request waits for an event.
const feedPatience = 30 * time.Second

// Events returns an owner's events, or with [model.Anyone] everybody's.
func (d *Daemon) Events(ctx context.Context, owner string, opts client.FeedOptions) (client.Feed, error) {
	feed, patience := client.Feed{Events: []client.FeedEvent{}}, time.After(feedPatience)
	for {
		next := d.watchers.nextEvent()
		entries, err := d.store.Feed(ctx, owner, opts.After, opts.Limit)
		for _, e := range entries {
			view := client.FeedEvent{Seq: e.Seq, User: e.Owner, Subject: subjectOf(&e.Event), Name: stated(e.Name), Event: eventView(&e.Event, messages[e.Kind], nil)}
			feed.Events = append(feed.Events, view)
		}
		if err != nil || len(entries) > 0 || !opts.Wait {
			return feed, err
		}
		select {
		case <-next:
			time.Sleep(lookPace / 4) // it may be somebody else's, and one of many
		case <-patience:
			return feed, nil
		case <-ctx.Done():
			return feed, ctx.Err()
		case <-d.stopping:
			return feed, ErrStopping
		}
	}
}

func subjectOf(e *model.Event) *string { return cmp.Or(idView(e.Holds), idView(e.Job)) }
