package engine

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
)

// callFor returns the call that carries out an effect.
func callFor(effect broker.Effect) Call {
	return func(ctx context.Context, s site.Site) broker.Event {
		switch e := effect.(type) {
		case broker.Describe:
			description, err := s.Describe(ctx)
			return broker.Described{Site: e.Site, Description: description, Fault: model.AsFault(err)}

		case broker.Poll:
			snapshot, err := s.Snapshot(ctx, e.Clusters)
			return broker.Polled{Site: e.Site, Snapshot: snapshot, Fault: model.AsFault(err)}

		case *broker.StageBid:
			place, err := s.Stage(ctx, e.Bid, e.Spec)
			return broker.Staged{Bid: e.Bid.ID, Place: place, Fault: model.AsFault(err)}

		case *broker.SubmitBid:
			handle, err := submit(ctx, s, e.Bid, e.Spec)
			return broker.Submitted{Bid: e.Bid.ID, Handle: handle, Fault: model.AsFault(err)}

		case *broker.CommitBid:
			err := s.Driver.(site.Signer).Commit(ctx, e.Bid) // it has accepted the terms
			return broker.Committed{Bid: e.Bid.ID, Fault: model.AsFault(err)}

		case *broker.Look:
			report, err := s.Look(ctx, e.Bid)
			report.Bid = e.Bid.ID
			return broker.Looked{Report: report, Fault: model.AsFault(err)}

		case *broker.CancelBid:
			return broker.BidCancelled{Bid: e.Bid.ID, Handle: e.Bid.Handle, Fault: model.AsFault(cancel(ctx, s, e.Bid))}

		case *broker.TidyBid:
			return broker.Tidied{Bid: e.Bid.ID, Fault: model.AsFault(tidy(ctx, s, e.Bid, e.KeepFiles))}

		case *broker.SendGrant:
			return broker.GrantSent{Bid: e.Bid.ID, Grant: e.Grant, Fault: model.AsFault(grant(ctx, s, e))}

		case *broker.RecallTasks:
			err := s.Courier.(site.Dispatcher).Recall(ctx, e.Bid, e.Grant, e.From) // it has sent the range
			return broker.Recalled{Bid: e.Bid.ID, Grant: e.Grant, From: e.From, Fault: model.AsFault(err)}

		case *broker.WithdrawGrant:
			claimed, err := s.Withdraw(ctx, e.Bid, e.Grant)
			return broker.Withdrawal{Bid: e.Bid.ID, Grant: e.Grant, Claimed: claimed, Fault: model.AsFault(err)}

		case *broker.Collect:
			delivery, err := s.Collect(ctx, e.Bid, e.Spec, e.Harvest)
			return broker.Collected{Bid: e.Bid.ID, Grant: e.Grant, Delivery: delivery, Fault: model.AsFault(err)}
		}
		panic(fmt.Sprintf("engine: no call for %T", effect))
	}
}

// submit hands a bid to the scheduler, or a guest's to its host.
func submit(ctx context.Context, s site.Site, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	if !bid.Hosted() {
		return s.Submit(ctx, bid, spec)
	}
	if lodger, ok := s.Courier.(site.Lodger); ok {
		return model.Handle{}, lodger.Lodge(ctx, bid, spec)
	}
	return model.Handle{}, model.Faultf(model.FaultImpossible, "the pilots of %s run no guests", bid.Site)
}

func grant(ctx context.Context, s site.Site, e *broker.SendGrant) error {
	if e.Range == nil {
		return s.Grant(ctx, e.Bid, e.Grant, e.Spec)
	}
	if dispatcher, ok := s.Courier.(site.Dispatcher); ok {
		return dispatcher.GrantRange(ctx, e.Bid, e.Grant, e.Range, e.Spec)
	}
	return model.Faultf(model.FaultImpossible, "the pilots of %s run no ranges of tasks", e.Bid.Site)
}

// cancel tells the pilot first, so that it knows why the scheduler is ending it. Where the bid's
// handle is known, the scheduler has the last word: a full disk must not keep an allocation alive.
func cancel(ctx context.Context, s site.Site, bid *model.Bid) error {
	err := s.Dismiss(ctx, bid)
	if bid.Handle.ID == "" || bid.Hosted() {
		return err
	}
	return s.Cancel(ctx, bid.Handle)
}

// sweep leaves alone what another store has recorded, and what it can't look up.
func sweep(archive Archive, e broker.SweepStray) Call {
	return func(ctx context.Context, s site.Site) broker.Event {
		if ended, _ := archive.Ended(ctx, e.Tag, e.EndedBy); ended {
			_ = s.Cancel(ctx, e.Handle) // the next listing shows it again
		}
		return broker.Tick{}
	}
}

// tidy removes a bid's reservation before its files, which matter less.
func tidy(ctx context.Context, s site.Site, bid *model.Bid, keepFiles bool) error {
	if reserver, ok := s.Driver.(site.Reserver); ok && (bid.Reserve || bid.Leased) {
		if err := reserver.Unreserve(ctx, bid); err != nil {
			return err
		}
	}
	if keepFiles {
		return nil
	}
	return s.Tidy(ctx, bid)
}
