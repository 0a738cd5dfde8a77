package relay

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// fileTimeout bounds an op on a few small files. A shared filesystem can hang for good.
const fileTimeout = 2 * time.Minute

// Founding is a bid's folder to be made.
type Founding struct {
	Box   mailbox.Box
	Bid   wire.Bid
	Files map[string][]byte
}

// Create makes a bid's folder.
var Create = define("create", fileTimeout, func(_ context.Context, _ *Relay, f Founding) (None, error) {
	return false, f.Box.Create(f.Bid, f.Files)
})

// Addition is files for a bid's folder that has been made.
type Addition struct {
	Box   mailbox.Box
	Files map[string][]byte
}

// Add writes them, for a scheduler that takes its submissions from files.
var Add = define("add", fileTimeout, func(_ context.Context, _ *Relay, a Addition) (None, error) {
	return false, a.Box.Add(a.Files)
})

// Granting is a grant in a bid's folder. Withdraw needs only its id.
type Granting struct {
	Box   mailbox.Box
	Grant []byte // a wire.Grant, encoded: gob would not keep a zero apart from an absent value
	ID    model.GrantID
}

// Grant writes a grant.
var Grant = define("grant", fileTimeout, func(_ context.Context, _ *Relay, g Granting) (None, error) {
	grant, _, err := wire.Decode[wire.Grant](g.Grant)
	if err != nil {
		return false, err
	}
	return false, g.Box.Grant(grant)
})

// Withdraw takes a grant back, and returns true if a pilot had claimed it.
var Withdraw = define("withdraw", fileTimeout, func(_ context.Context, _ *Relay, g Granting) (bool, error) {
	return g.Box.Withdraw(g.ID)
})

// Recalling is the tasks of a grant from a position on.
type Recalling struct {
	Box  mailbox.Box
	ID   model.GrantID
	From int
}

// Recall asks a runner to hand tasks back.
var Recall = define("recall", fileTimeout, func(_ context.Context, _ *Relay, r Recalling) (None, error) {
	return false, r.Box.Recall(r.ID, r.From)
})

// Dismiss closes a bid's folder. It gives up early, because cancelling at the scheduler waits for it.
var Dismiss = define("dismiss", 5*time.Second, func(_ context.Context, _ *Relay, box mailbox.Box) (None, error) {
	return false, box.Close()
})

// Tidying is what an ended bid has at the site.
type Tidying struct {
	Box mailbox.Box
	Dir string // the folder that was made for its job, if one was
	Ran bool   // the job ran there
}

// Tidy empties a bid's folder. Of the job's folder, it keeps only what the job made or changed.
var Tidy = define("tidy", 0, func(_ context.Context, _ *Relay, t Tidying) (None, error) {
	if t.Dir != "" && t.Ran {
		removeInputs(t.Box, t.Dir)
	} else if t.Dir != "" {
		if err := os.RemoveAll(t.Dir); err != nil {
			return false, err
		}
	}
	return false, t.Box.Tidy()
})

// Lodging is a guest for a holder's folder.
type Lodging struct {
	Host  mailbox.Box
	Guest wire.Guest
}

// Lodge hands a guest to its holder.
var Lodge = define("lodge", fileTimeout, func(_ context.Context, _ *Relay, l Lodging) (None, error) {
	return false, l.Host.Lodge(l.Guest, time.Now())
})

// Renewing is the folders of bids that the broker still follows, and how far the site's clock is ahead.
type Renewing struct {
	Boxes []mailbox.Box
	Skew  time.Duration
}

// Renew renews the bids that hold a slot or have a window. It returns how soon each folder is due
// again, or 0 for never, and leaves out those that it failed at.
var Renew = define("renew", fileTimeout, func(_ context.Context, _ *Relay, r Renewing) (map[mailbox.Box]time.Duration, error) {
	next := map[mailbox.Box]time.Duration{}
	for _, box := range r.Boxes {
		switch bid, err := box.Bid(); {
		case errors.Is(err, mailbox.ErrVanished), err == nil && !bid.Renewed():
			next[box] = 0
		case err == nil && box.Renew(wire.Renewal{At: time.Now(), Skew: r.Skew}) == nil:
			next[box] = min(bid.MaxIdle/4+1, time.Minute)
		}
	}
	return next, nil
})

// OwnPlace returns the folders under a workdir of a bid whose job gets one of its own.
func OwnPlace(workdir, tag string) model.Place {
	return model.Place{Folder: filepath.Join(workdir, "bids", tag), Dir: filepath.Join(workdir, "jobs", tag), Made: true}
}
