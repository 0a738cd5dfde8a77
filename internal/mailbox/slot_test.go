package mailbox

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// newSlot returns a holder's folder, and a guest that is not lodged yet.
func newSlot(t *testing.T) (Box, wire.Guest) {
	t.Helper()
	dir := t.TempDir()
	host, guest := Box(filepath.Join(dir, "host")), Box(filepath.Join(dir, "guest"))
	must(t, host.Create(wire.Bid{Tag: "host", Hold: true}, nil))
	must(t, guest.Create(wire.Bid{Tag: "guest", Guest: true}, nil))
	return host, wire.Guest{Bid: 7, Folder: string(guest)}
}

func TestAGuestIsAdmittedOrTurnedAwayOnce(t *testing.T) {
	_, g := newSlot(t)
	var wins atomic.Int32
	var all sync.WaitGroup
	for range 4 {
		for _, decide := range []func() (bool, error){
			func() (bool, error) { return Box(g.Folder).Admit(wire.Share{}) },
			func() (bool, error) { return Box(g.Folder).TurnAway(model.CauseUnfit, "", time.Now()) },
		} {
			all.Go(func() {
				if won, err := decide(); err != nil {
					t.Error(err)
				} else if won {
					wins.Add(1)
				}
			})
		}
	}
	if all.Wait(); wins.Load() != 1 {
		t.Errorf("it was decided %d times", wins.Load())
	}
}

func TestAGuestThatIsOverIsNotLodgedAgain(t *testing.T) {
	host, g := newSlot(t)
	for range 2 {
		must(t, host.Lodge(g, time.Now()))
	}
	if guests := host.Guests(nil); len(guests) != 1 {
		t.Fatalf("got %+v", guests)
	}
	must(t, host.Discharge(g))
	must(t, host.Lodge(g, time.Now()))
	if guests := host.Guests(nil); len(guests) != 0 {
		t.Errorf("got %+v", guests)
	}
}

func TestNoGuestWaitsForAHolderThatIsGone(t *testing.T) {
	for name, steps := range map[string]func(host Box, lodge func() error) []error{
		"vacated":        func(host Box, lodge func() error) []error { return []error{host.Vacate(model.CauseIdle), lodge()} },
		"closed":         func(host Box, lodge func() error) []error { return []error{host.Close(), lodge()} },
		"purged":         func(host Box, lodge func() error) []error { return []error{os.RemoveAll(string(host)), lodge()} },
		"tidied":         func(host Box, lodge func() error) []error { return []error{host.Tidy(), lodge(), lodge()} },
		"tidied, unseen": func(host Box, lodge func() error) []error { return []error{lodge(), host.Tidy()} },
	} {
		host, g := newSlot(t)
		for _, err := range steps(host, func() error { return host.Lodge(g, time.Now()) }) {
			must(t, err)
		}
		news, err := Box(g.Folder).Read(Cursor{})
		if err != nil || !news.Cursor.Exited || len(news.Records) != 1 || news.Records[0].Cause != model.CauseRevoked {
			t.Errorf("%s: got %+v, %v", name, news, err)
		}
	}
}
