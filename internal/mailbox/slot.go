package mailbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// What passes between the broker, the holder of a slot and its guests.

// Renew writes the broker's latest renewal.
func (b Box) Renew(r wire.Renewal) error {
	return platform.WriteFile(b.Path(renewalFile), wire.Encode(r), 0o600)
}

// Renewal reads the broker's latest renewal, if there is one.
func (b Box) Renewal() (wire.Renewal, bool) {
	r, err := read[wire.Renewal](b.Path(renewalFile))
	return r, err == nil
}

// Lodge adds a guest to a holder's folder, or turns it away if the holder takes no more. It looks for
// that last, and the holder looks for guests after vacating, so one of them sees the other.
func (b Box) Lodge(g wire.Guest, now time.Time) error {
	guest := Box(g.Folder)
	if _, err := guest.Bid(); err != nil || guest.has(exitedFile) {
		return err
	}
	_, err := b.Bid()
	if err == nil {
		err = cmp.Or(platform.WriteFile(b.guestPath(g.Bid), wire.Encode(g), 0o600), platform.SyncDir(b.Path(guestsDir)))
	}
	if errors.Is(err, ErrVanished) || b.Vacated() != "" {
		_, err = guest.TurnAway(model.CauseRevoked, "its slot is over", now)
	}
	return err
}

// Guests returns the guests in a holder's folder, oldest first, except those that are known already.
// One that can't be read yet is left out.
func (b Box) Guests(known func(model.BidID) bool) []wire.Guest {
	entries, _ := os.ReadDir(b.Path(guestsDir))
	var guests []wire.Guest
	for _, e := range entries {
		id, err := strconv.ParseInt(e.Name(), 10, 64)
		if err != nil || known != nil && known(model.BidID(id)) {
			continue
		}
		if g, err := read[wire.Guest](b.guestPath(model.BidID(id))); err == nil {
			guests = append(guests, g)
		}
	}
	slices.SortFunc(guests, func(x, y wire.Guest) int { return cmp.Compare(x.Bid, y.Bid) })
	return guests
}

// Discharge marks a guest whose pilot does not run and never will, and takes it off the holder's list.
func (b Box) Discharge(g wire.Guest) error {
	if err := Box(g.Folder).MarkExited(); err != nil {
		return err
	}
	_ = os.Remove(b.guestPath(g.Bid)) // if it stays, it is not admitted again
	return nil
}

func (b Box) guestPath(id model.BidID) string {
	return b.Path(guestsDir + "/" + strconv.FormatInt(int64(id), 10))
}

// Vacate says why a holder's slot is over. It takes no more guests, and those that run must stop.
func (b Box) Vacate(why model.Cause) error {
	return platform.WriteFile(b.Path(vacatedFile), wire.Encode(wire.Notice{Cause: why}), 0o600)
}

// Vacated returns why a holder's slot is over, or "" if it is not.
func (b Box) Vacated() model.Cause {
	names, _ := b.list("")
	if slices.Contains(names, vacatedFile) {
		if notice, err := read[wire.Notice](b.Path(vacatedFile)); err == nil {
			return notice.Cause
		}
	}
	if slices.Contains(names, closedFile) {
		return model.CauseDismissed
	}
	return ""
}

// Admit gives a guest its share, and reports whether its pilot may be started. Of all calls of Admit
// and TurnAway on a folder, one at most returns true.
func (b Box) Admit(share wire.Share) (bool, error) {
	if _, won, err := b.decide(); !won {
		return false, err
	}
	return true, platform.WriteFile(b.Path(shareFile), wire.Encode(share), 0o600)
}

// Share reads what a guest was given.
func (b Box) Share() (wire.Share, error) { return read[wire.Share](b.Path(shareFile)) }

// TurnAway records why a guest's pilot will never be started, unless it has been admitted.
func (b Box) TurnAway(cause model.Cause, detail string, now time.Time) (bool, error) {
	maker, won, err := b.decide()
	if !won {
		return false, err
	}
	journal, err := b.OpenJournal(maker)
	if err == nil {
		defer journal.Close()
		err = journal.Append(now, model.Record{Kind: model.RecordLeft, Cause: cause, Detail: detail})
	}
	return true, errors.Join(err, b.MarkExited())
}

// decide races for the right to say what becomes of a guest. Nothing is left to say in a folder that
// is closed or gone.
func (b Box) decide() (maker string, won bool, err error) {
	if _, err := b.Bid(); errors.Is(err, ErrVanished) || b.Closed() {
		return "", false, nil
	}
	maker = NewLife()
	if err := b.sign(maker); err != nil {
		return "", false, err
	}
	winner, err := b.race(admissionFile, maker)
	return maker, err == nil && winner == maker, err
}

// MarkExited says that no pilot runs or ever will. It needs no space, because a guest may have ended by filling the disk.
func (b Box) MarkExited() error {
	if _, err := b.Bid(); errors.Is(err, ErrVanished) {
		return nil
	}
	return b.mark(exitedFile)
}

// turnAllAway turns away the guests that a holder has left waiting.
func (b Box) turnAllAway(now time.Time) error {
	var errs []error
	for _, g := range b.Guests(nil) {
		_, err := Box(g.Folder).TurnAway(model.CauseRevoked, "its slot is over", now)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return os.RemoveAll(b.Path(guestsDir))
}

// NewLife returns a name for a life.
func NewLife() string { return strings.ToLower(rand.Text()[:12]) }
