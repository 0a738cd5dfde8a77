package mailbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// broker is the maker of withdrawals. No life has this name.
const broker = "broker"

// Offer is a grant in the folder that has not been withdrawn.
type Offer struct {
	wire.Grant
	// Claims counts the runs that pilots have claimed: the first, and one after each requeue.
	Claims int
}

// Grant writes a grant, unless the folder has vanished. A range stays as it was first written.
func (b Box) Grant(g wire.Grant) error {
	if _, err := b.Bid(); err != nil {
		return err
	}
	path := b.Path(grantPrefix + number(g.ID))
	if _, err := read[wire.Grant](path); err != nil || g.Array == nil {
		if err := platform.WriteFile(path, wire.Encode(g), 0o600); err != nil {
			return err
		}
	}
	return platform.SyncDir(string(b))
}

// Offers returns the grants that have not been withdrawn. One that can't be read yet is left out.
func (b Box) Offers() ([]Offer, error) {
	names, err := b.list("")
	var offers []Offer
	for _, name := range names {
		if !strings.HasPrefix(name, grantPrefix) {
			continue
		}
		g, err := read[wire.Grant](b.Path(name))
		if errors.Is(err, wire.ErrPartial) || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		offer := Offer{Grant: g}
		for slices.Contains(names, claimName(g.ID, offer.Claims)) {
			offer.Claims++
		}
		if offer.Claims > 0 {
			if mark, err := read[wire.Mark](b.Path(claimName(g.ID, 0))); err != nil || mark.Maker == broker {
				continue
			}
		}
		offers = append(offers, offer)
	}
	return offers, err
}

// Claim takes one run of a grant for a life, and reports whether it got it.
func (b Box) Claim(id model.GrantID, run int, life string) (bool, error) {
	if err := b.sign(life); err != nil {
		return false, err
	}
	maker, err := b.race(claimName(id, run), life)
	return maker == life, err
}

// Withdraw takes a grant back, or reports that a pilot has claimed it.
func (b Box) Withdraw(id model.GrantID) (claimed bool, err error) {
	if _, err := b.Bid(); err != nil {
		return false, err
	}
	if _, err := os.Stat(b.Path(makerPrefix + broker)); err != nil {
		if err := b.sign(broker); err != nil {
			return false, err
		}
	}
	maker, err := b.race(claimName(id, 0), broker)
	if err != nil || maker != broker {
		return err == nil, err
	}
	// A purge that is under way may have taken a claim and left the journal that tells of it.
	news, err := b.Read(Cursor{})
	return slices.ContainsFunc(news.Records, func(r model.Record) bool { return r.Grant == id }), err
}

// race links the maker's mark to name, and returns whose mark is there. What link says is not to be
// trusted: NFS repeats a request whose reply was lost, and then reports that the name exists.
func (b Box) race(name, maker string) (string, error) {
	linkErr := os.Link(b.Path(makerPrefix+maker), b.Path(name))
	mark, err := read[wire.Mark](b.Path(name))
	if _, gone := b.Bid(); gone != nil {
		return "", gone
	}
	if err != nil {
		return "", fmt.Errorf("the grant is undecided: %w", cmp.Or(linkErr, err))
	}
	return mark.Maker, platform.SyncDir(string(b))
}

// sign writes the file that a maker's marks are links to.
func (b Box) sign(maker string) error {
	return platform.WriteFile(b.Path(makerPrefix+maker), wire.Encode(wire.Mark{Maker: maker}), 0o600)
}

func claimName(id model.GrantID, run int) string {
	if run == 0 {
		return claimPrefix + number(id)
	}
	return claimPrefix + number(id) + "." + strconv.Itoa(run)
}

func number(id model.GrantID) string { return strconv.FormatInt(int64(id), 10) }
