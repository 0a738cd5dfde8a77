// Package engine runs the core: it commits what the broker has changed, and only then turns the
// broker's effects into calls on sites, and their answers into events.
//
// Like the core, it has no clock and no goroutines. A [Runtime] supplies both.
package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
)

// Store makes records durable.
type Store interface {
	// Commit stores all of the records or none. It does not keep them past its return.
	Commit(ctx context.Context, changed *model.Records, last model.LastIDs) error
}

// Archive is a store that can tell of the bids which the broker has forgotten. It is called beside Commit.
type Archive interface {
	// Ended reports whether a tag is that of a recorded bid which had ended by a time.
	Ended(ctx context.Context, tag string, by time.Time) (bool, error)
}

// Call is a call on a site. It returns the event that answers it.
type Call func(ctx context.Context, s site.Site) broker.Event

// Runtime makes calls and keeps time.
type Runtime interface {
	// Site returns the site of that name.
	Site(name string) site.Site
	// Go makes a call on the site, without waiting for it, and steps the broker with its answer.
	// It returns a function that cancels the call's context.
	Go(name string, call Call) (abort func())
	// WakeAt steps the broker with a Tick at that time, in place of any earlier such request.
	WakeAt(time.Time)
}

// Engine is a broker with a store and sites. Give the broker its inputs, then call Flush.
type Engine struct {
	*broker.Broker
	store   Store
	runtime Runtime
	staging map[model.BidID]func()
}

// New returns an engine around b.
func New(b *broker.Broker, store Store, runtime Runtime) *Engine {
	return &Engine{Broker: b, store: store, runtime: runtime, staging: map[model.BidID]func(){}}
}

// Step gives the broker an event.
func (e *Engine) Step(now time.Time, ev broker.Event) {
	if staged, ok := ev.(broker.Staged); ok {
		delete(e.staging, staged.Bid)
	}
	e.Broker.Step(now, ev)
}

// Flush commits what the inputs so far have changed, and then acts on them. After an error, memory
// is ahead of the store, and the engine must be thrown away.
func (e *Engine) Flush(ctx context.Context) error {
	out := e.Output()
	if !out.Changed.Empty() {
		if err := e.store.Commit(ctx, &out.Changed, out.Last); err != nil {
			return fmt.Errorf("commit: %w", err)
		}
	}
	for _, effect := range out.Effects {
		e.perform(effect)
	}
	e.runtime.WakeAt(out.Wake)
	return nil
}

func (e *Engine) perform(effect broker.Effect) {
	switch effect := effect.(type) {
	case *broker.Follow:
		e.runtime.Site(effect.At()).Follow(effect.Bid)
	case *broker.Unfollow:
		e.runtime.Site(effect.At()).Unfollow(effect.Bid)
	case *broker.StageBid:
		e.staging[effect.Bid.ID] = e.runtime.Go(effect.At(), callFor(effect))
	case *broker.AbortStaging:
		if abort := e.staging[effect.Bid.ID]; abort != nil {
			abort()
		}
	case broker.SweepStray:
		if archive, ok := e.store.(Archive); ok {
			e.runtime.Go(effect.At(), sweep(archive, effect))
		}
	default:
		e.runtime.Go(effect.At(), callFor(effect))
	}
}
