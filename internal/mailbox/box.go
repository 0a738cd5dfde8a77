// Package mailbox is a bid's folder: the one thing that the broker and the pilot share. It needs
// nothing of the filesystem but that link(2) is atomic, which holds on NFS and Lustre.
//
//	bid             what the pilot is there for; without it the folder has vanished
//	pilot.sh        what the scheduler runs, and pilot.log what that printed
//	script          the user's batch script
//	grant-7         an offer of the job
//	claim-7         a link to by-<life> if a pilot got the grant, or to by-broker if it was withdrawn
//	claim-7.1       likewise for the run after a requeue
//	life-<name>     the journal of one start of the pilot
//	beat            its latest heartbeat
//	stdout, stderr  the job's output
//	hosts           the job's nodes, a line for each core
//	renewal         the broker's latest sign of life and reading of the clocks, for a timed bid or a holder
//	closed          tells every pilot to leave
//
// A holder's folder also has
//
//	guests/12       a bid whose pilot it is to start
//	vacated         why the slot is over; its guests stop when they see this
//
// and a guest's
//
//	admission       a link to the mark of whoever started its pilot or turned it away
//	share           what it has of the slot; task-hosts and task-prolog keep srun to that
//	exited          its pilot has exited, or will never be started
//
// and that of a child of an array
//
//	lines           a link to the array's lines, in the site's cache
//	recall-7.500    asks a runner to hand back the tasks of grant 7 from position 500 on
//	busy            the lanes that a runner has not given back to its holder
//	files           the output files that its tasks' script named, each ended by a NUL
//	scratch         a link to its folder on the compute node, for the holder to remove if it is killed
//
// Files are always read by opening them anew, which is what makes NFS fetch another host's writes.
package mailbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// The files that others need to name.
const (
	PilotScript = "pilot.sh"
	PilotLog    = "pilot.log"
	Setup       = "setup.sh"
	Script      = "script"
	Stdout      = "stdout"
	Stderr      = "stderr"
	Hosts       = "hosts"
	TaskHosts   = "task-hosts"
	ScriptHosts = "script-hosts"
	TaskProlog  = "task-prolog"
	Lines       = "lines"
	Files       = "files"
	Scratch     = "scratch"
)

const (
	bidFile     = "bid"
	beatFile    = "beat"
	closedFile  = "closed"
	grantPrefix = "grant-"
	claimPrefix = "claim-"
	makerPrefix = "by-"
	lifePrefix  = "life-"

	renewalFile   = "renewal"
	guestsDir     = "guests"
	vacatedFile   = "vacated"
	admissionFile = "admission"
	shareFile     = "share"
	exitedFile    = "exited"

	recallPrefix = "recall-"
	busyFile     = "busy"
)

// ErrVanished means that the folder is gone, or is not the one that was made for the bid.
var ErrVanished = errors.New("the bid's folder has vanished")

// Box is the path of a bid's folder. Its last element is the bid's tag.
type Box string

// Path returns the path of a file in the folder.
func (b Box) Path(name string) string { return filepath.Join(string(b), name) }

// Create makes the folder, with the given executable files. It may be repeated until the bid is
// submitted, and never afterwards: a folder made anew would have lost its claims.
func (b Box) Create(bid wire.Bid, files map[string][]byte) error {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return err
	}
	if bid.Hold {
		if err := os.MkdirAll(b.Path(guestsDir), 0o700); err != nil {
			return err
		}
	}
	if err := b.Add(files); err != nil {
		return err
	}
	// Made now, so that withdrawing and closing need no space later.
	if err := b.sign(broker); err != nil {
		return err
	}
	if err := platform.WriteFile(b.Path(bidFile), wire.Encode(bid), 0o600); err != nil {
		return err
	}
	if err := platform.SyncDir(string(b)); err != nil {
		return err
	}
	return platform.SyncDir(filepath.Dir(string(b)))
}

// Add writes files that the owner may execute.
func (b Box) Add(files map[string][]byte) error {
	for name, data := range files {
		if err := platform.WriteFile(b.Path(name), data, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// Bid reads what the folder was made for. It returns ErrVanished if that is gone.
func (b Box) Bid() (wire.Bid, error) {
	bid, err := read[wire.Bid](b.Path(bidFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && bid.Tag != filepath.Base(string(b)) {
		return bid, fmt.Errorf("%w: %s", ErrVanished, b)
	}
	return bid, err
}

// Close tells the bid's pilots to leave. A folder that is gone tells them the same.
func (b Box) Close() error { return b.mark(closedFile) }

// mark makes a file whose name says it all, as a link if it can, which takes no space.
func (b Box) mark(name string) error {
	err := os.Link(b.Path(makerPrefix+broker), b.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(b.Path(name), nil, 0o600)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Closed reports whether the folder has been closed.
func (b Box) Closed() bool { return b.has(closedFile) }

func (b Box) has(name string) bool {
	names, _ := b.list(name)
	return len(names) > 0
}

// Freshen dates every file today, so that a purge of old files spares a long job's.
func (b Box) Freshen(now time.Time) {
	names, _ := b.list("")
	for _, name := range names {
		_ = os.Chtimes(b.Path(name), now, now) // at worst the purge takes it
	}
}

// Tidy closes the folder and empties it. Claims and withdrawals stay, because a pilot that read its
// grant long ago may be about to claim it. So do the pilot's script and log, if it printed anything.
func (b Box) Tidy() error {
	if err := b.Close(); err != nil {
		return err
	}
	if err := b.turnAllAway(time.Now()); err != nil {
		return err
	}
	names, err := b.list("")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	printed := platform.Tail(b.Path(PilotLog), 256) != ""
	for _, name := range names {
		if name == closedFile || strings.HasPrefix(name, claimPrefix) || printed && (name == PilotLog || name == PilotScript) {
			continue
		}
		if e := os.Remove(b.Path(name)); e != nil && !errors.Is(e, fs.ErrNotExist) && !strings.HasPrefix(name, ".nfs") {
			err = e
		}
	}
	return err
}

// list returns the names in the folder that start with prefix. Listing sees a new file where a
// look-up by name may be answered from NFS's cache of names that did not exist.
func (b Box) list(prefix string) ([]string, error) {
	entries, err := os.ReadDir(string(b))
	var names []string
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), prefix) {
			names = append(names, e.Name())
		}
	}
	return names, err
}

func read[M wire.Message](path string) (M, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		var zero M
		return zero, err
	}
	m, _, err := wire.Decode[M](data)
	if err != nil {
		return m, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}
