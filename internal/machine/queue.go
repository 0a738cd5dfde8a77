// Package machine is the scheduler of a machine that has no other. It signs bookings into a calendar,
// and runs other jobs around them, first come, first served.
//
// It has no daemon. Its state is a folder, and whoever holds that folder's lock, be it a relay or a job
// that waits, moves the schedule on. So it needs no broker, and serves several.
package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/platform"
)

// Queue is the scheduler's folder. Each submission has a ticket there, a file that is named by its number
// and holds "cores tag joins pid". A ticket counts for as long as a process holds its lock, so nothing is
// stale after a crash.
type Queue struct {
	Dir string
	// Cores is how many the machine hands out from now on, or 0 for as many as before.
	Cores int
}

const (
	counterFile  = "last"
	scheduleFile = "calendar"
)

func (q Queue) path(name string) string { return filepath.Join(q.Dir, name) }

func (q Queue) ticketPath(number int) string { return q.path(strconv.Itoa(number)) }

// session is the schedule, for as long as the queue is locked.
type session struct {
	Queue
	schedule
	lock  *lock
	saved []byte
}

// with locks the queue, brings its schedule up to the present, and saves what change makes of that. If
// the lock is broken before the schedule is saved, it starts again.
func (q Queue) with(change func(*session) error) error {
	for {
		if err := q.try(change); !errors.Is(err, errLockBroken) {
			return err
		}
	}
}

func (q Queue) try(change func(*session) error) error {
	if err := os.MkdirAll(q.Dir, 0o700); err != nil {
		return err
	}
	lock, err := lockQueue(q.Dir)
	if err != nil {
		return err
	}
	defer lock.release()

	s := &session{Queue: q, lock: lock}
	if err := s.load(); err != nil {
		return err
	}
	s.advance()
	if err := change(s); err != nil {
		return err
	}
	return s.save()
}

// load reads the schedule, and keeps of it the tickets that are live.
func (s *session) load() error {
	now := time.Now().Round(0) // first, so that a hold that has lapsed by then can't have been committed since
	names, err := s.lock.list()
	if err != nil {
		return err
	}
	if s.saved, err = os.ReadFile(s.path(scheduleFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if json.Unmarshal(s.saved, &s.schedule) != nil {
		s.schedule = schedule{} // only a power cut tears it, and no ticket outlives that
	}
	s.now, s.Size = now, cmp.Or(s.Cores, s.Size)
	known := map[int]*ticket{}
	for _, t := range s.Tickets {
		known[t.Number] = t
	}
	s.Tickets = nil
	for _, name := range names {
		number, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		found, _, err := s.read(number)
		switch t := cmp.Or(known[number], found); {
		case err != nil:
			return err
		case found == nil, t.lapsed(s.now):
			os.Remove(s.ticketPath(number))
		default:
			s.Tickets = append(s.Tickets, t)
		}
	}
	slices.SortFunc(s.Tickets, func(x, y *ticket) int { return x.Number - y.Number })
	return nil
}

// save replaces the schedule in one step. It need not reach the disk, since no ticket outlives a reboot.
func (s *session) save() error {
	data, err := json.Marshal(s.schedule)
	if err != nil || bytes.Equal(data, s.saved) {
		return err
	}
	s.saved = data
	return s.lock.replace(scheduleFile, data, false)
}

// read returns what a ticket's own file says, or nil if it is not live.
func (q Queue) read(number int) (t *ticket, pid int, err error) {
	f, err := os.Open(q.ticketPath(number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	if live, err := platform.Locked(f); !live {
		return nil, 0, err
	}
	var line [128]byte
	n, _ := f.Read(line[:])
	t = &ticket{Number: number, Started: true, Stray: true}
	_, _ = fmt.Fscan(strings.NewReader(string(line[:n])), &t.Cores, &t.Tag, new(int64), &pid) // there is no pid until it has a process
	return t, pid, nil
}

// nextNumber returns a number that no ticket has had, and that none will.
func (s *session) nextNumber() (int, error) {
	last, _ := os.ReadFile(s.path(counterFile))
	number, _ := strconv.Atoi(string(last))
	for _, t := range s.Tickets { // in case the counter was lost
		number = max(number, t.Number)
	}
	return number + 1, s.lock.replace(counterFile, []byte(strconv.Itoa(number+1)), true)
}

// take enters a job in the schedule, or rejects it. It returns the ticket's file, locked.
func (s *session) take(job Job) (*ticket, *os.File, error) {
	t, err := s.admit(job)
	if err != nil {
		return nil, nil, err
	}
	if t.Number, err = s.nextNumber(); err != nil {
		return nil, nil, err
	}
	s.advance()
	f, err := os.OpenFile(s.ticketPath(t.Number), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, nil, err
	}
	lockErr := syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
	_, writeErr := fmt.Fprintf(f, "%d %s %d ", t.Cores, t.Tag, t.Start.UnixNano())
	if err := cmp.Or(lockErr, writeErr, s.save()); err != nil {
		f.Close()
		return nil, nil, err
	}
	return t, f, nil
}
