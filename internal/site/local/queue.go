package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/platform"
)

// queue is a folder of tickets, one for each submission, which is all the scheduler there is. A
// ticket counts for as long as a process holds its lock, so nothing is stale after a crash, and the
// queue moves on with no broker. A ticket's turn has come when it and all earlier ones fit the machine.
// One that is to begin later joins the end of the line only then.
type queue string

// ticket is a submission. Its file is named by its number, and holds "cores tag joins pid".
type ticket struct {
	number int
	cores  int
	tag    string
	joins  int64 // when it joins the line, in Unix nanoseconds
	early  bool  // it has not joined yet
	pid    int
	// excess is how many cores must be freed before it may run.
	excess int
}

const counterFile = "last"

func (q queue) path(number int) string { return filepath.Join(string(q), strconv.Itoa(number)) }

// take adds a ticket, and returns its file, locked. Only the broker takes tickets, one at a time.
func (q queue) take(cores int, tag string, begin time.Time) (int, *os.File, error) {
	if err := os.MkdirAll(string(q), 0o700); err != nil {
		return 0, nil, err
	}
	counter := filepath.Join(string(q), counterFile)
	last, _ := os.ReadFile(counter)
	number, _ := strconv.Atoi(string(last))
	for taken := true; taken; { // only if the counter was lost
		number++
		_, taken, _ = q.read(number)
	}
	if err := platform.WriteFile(counter, []byte(strconv.Itoa(number)), 0o600); err != nil {
		return 0, nil, err
	}

	// It gets its name only once it is locked, or it would be taken for a dead one.
	f, err := os.CreateTemp(string(q), "new-")
	if err != nil {
		return 0, nil, err
	}
	_, lockErr := platform.TryLock(f)
	joins := time.Now()
	if begin.After(joins) {
		joins = begin
	}
	_, writeErr := fmt.Fprintf(f, "%d %s %d ", cores, tag, joins.UnixNano())
	if err := cmp.Or(lockErr, writeErr, os.Rename(f.Name(), q.path(number))); err != nil {
		f.Close()
		return 0, nil, err
	}
	return number, f, nil
}

// tickets returns the live tickets in order, for a machine of so many cores, and removes dead ones.
func (q queue) tickets(cores int) ([]ticket, error) {
	now := time.Now().UnixNano()
	entries, err := os.ReadDir(string(q))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var live []ticket
	for _, e := range entries {
		number, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		if t, ok, err := q.read(number); err != nil {
			return nil, err
		} else if ok {
			live = append(live, t)
		}
	}
	slices.SortFunc(live, func(x, y ticket) int { return cmp.Or(cmp.Compare(x.joins, y.joins), x.number-y.number) })
	held := 0
	for i := range live {
		if live[i].early = live[i].joins > now; live[i].early {
			continue
		}
		held += min(live[i].cores, cores)
		live[i].excess = max(held-cores, 0)
	}
	return live, nil
}

func (q queue) read(number int) (t ticket, live bool, err error) {
	f, err := os.Open(q.path(number))
	if errors.Is(err, fs.ErrNotExist) {
		return t, false, nil
	} else if err != nil {
		return t, false, err
	}
	defer f.Close()
	if live, err = platform.Locked(f); err != nil {
		return t, false, err
	} else if !live {
		os.Remove(f.Name())
		return t, false, nil
	}
	var line [128]byte
	n, _ := f.Read(line[:])
	t.number = number
	_, _ = fmt.Fscan(strings.NewReader(string(line[:n])), &t.cores, &t.tag, &t.joins, &t.pid) // the pid comes a moment later
	return t, true, nil
}
