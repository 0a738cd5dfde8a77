// Package site defines what the engine needs of a site. A [Driver] speaks to one kind of scheduler;
// a [Courier] carries files and messages between the broker and the pilots.
//
// A method that fails returns an error that wraps a *model.Fault, if it knows which kind it is.
// Package sitetest holds the suite that every kind of site passes.
package site

import (
	"context"
	"errors"

	"github.com/berth/berth/internal/model"
)

// Driver speaks to a scheduler.
type Driver interface {
	// Describe discovers the site's queues, limits and nodes.
	Describe(ctx context.Context) (model.Description, error)

	// Submit queues the pilot of a staged bid. It returns a fault that is a refusal only when it is
	// certain that nothing was queued.
	Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error)

	// Snapshot lists the user's jobs, there and on the other clusters that are named. It returns an
	// error rather than a listing that may be incomplete.
	Snapshot(ctx context.Context, clusters []string) (model.Snapshot, error)

	// Cancel removes a submission. One that is already gone is no error.
	Cancel(ctx context.Context, h model.Handle) error
}

// Reserver is a driver that can make reservations. Its Submit makes one for a bid that asks for it, and
// refuses the bid if the reservation is not all that was asked for.
type Reserver interface {
	// Unreserve removes a bid's reservation. One that is gone, or was never made, is no error.
	Unreserve(ctx context.Context, bid *model.Bid) error
}

// Signer is a driver whose site keeps a calendar, and publishes its free capacity. Its Submit books the
// terms of a bid that has some, or rejects them with a fault of the kind busy. Cancel releases them.
type Signer interface {
	// Commit makes a tentative agreement firm, and is safe to repeat. It returns a refusal if the hold has expired.
	Commit(ctx context.Context, bid *model.Bid) error
}

// Historian is a driver that can read its site's accounting.
type Historian interface {
	// History returns the recent jobs that the user may see, as a log that package joblog reads. It
	// goes back about as far as it takes to find so many.
	History(ctx context.Context, jobs int) (log string, err error)
}

// ErrNoAccounting means that a site keeps no record of its past jobs.
var ErrNoAccounting = errors.New("the site keeps no accounting")

// Courier carries files and messages. Every method is safe to repeat.
type Courier interface {
	// Stage prepares all that the bid's pilot and its job need.
	Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error)

	// Follow has the bid's news sent to the site's [Listener] until Unfollow. Neither blocks.
	Follow(bid *model.Bid)
	Unfollow(bid *model.Bid)

	// Look reads all that the bid's pilots have written.
	Look(ctx context.Context, bid *model.Bid) (model.Report, error)

	// Grant offers the job to the bid's pilot.
	Grant(ctx context.Context, bid *model.Bid, grant model.GrantID, spec *model.Spec) error

	// Withdraw takes a grant back, unless the pilot has claimed it. Exactly one of the two succeeds.
	Withdraw(ctx context.Context, bid *model.Bid, grant model.GrantID) (claimed bool, err error)

	// Dismiss tells the bid's pilots, present and future, to end their job and leave.
	Dismiss(ctx context.Context, bid *model.Bid) error

	// Collect brings back the rest of an attempt's output, and its results.
	Collect(ctx context.Context, bid *model.Bid, spec *model.Spec, harvest model.Harvest) (model.Delivery, error)

	// Tidy removes what an ended bid no longer needs.
	Tidy(ctx context.Context, bid *model.Bid) error
}

// Lodger is a courier whose pilots can hold a slot, and run the pilots of its guests in it.
type Lodger interface {
	// Lodge hands a staged bid to the pilot of its host. It stands in for Submit, and is safe to repeat.
	Lodge(ctx context.Context, bid *model.Bid, spec *model.Spec) error
}

// Dispatcher is a courier whose pilots can run ranges of tasks. Both methods are safe to repeat.
type Dispatcher interface {
	// GrantRange stands in for Grant, for a runner. A repeat may list fewer tasks, and changes nothing.
	GrantRange(ctx context.Context, bid *model.Bid, grant model.GrantID, tasks *model.Range, spec *model.Spec) error

	// Recall asks a runner to hand back the tasks from a position on, or as many of them as it has not
	// started. It answers with a record that has a Limit.
	Recall(ctx context.Context, bid *model.Bid, grant model.GrantID, from int) error
}

// A delegate's driver and courier keep the same interfaces, though no pilot runs there:
//
//   - Stage sends the job's files ahead. Submit hands the job over, under the bid's tag, and is the grant
//     that the bid's Grant field names. The courier's Grant is never called.
//   - Follow and Look tell of the job in the records of one life: up, ready and started once it has
//     started, and then ended and left. The same news always has the same sequence number.
//   - Withdraw reports a claim unless the job has not started, and now never will.

// Site is a driver and its courier.
type Site struct {
	Driver
	Courier
}

// Listener hears what a site has to say unasked.
type Listener interface {
	Reported(model.Report)
	LinkLost(site string, err error)
}
