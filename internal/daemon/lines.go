package daemon

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/held"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// The lines of an array are sent before its submission. They wait in a folder of their own, from which a
// job takes them.

// maxLine leaves room, in the 128 KiB that Linux lets one argument have, for what is around a {}.
const maxLine = 120 << 10

// linesID is a random name, and the count.
var linesID = regexp.MustCompile(`^[A-Z2-7]+-([1-9]\d{0,8})$`)

func (d *Daemon) linesDirs() (claimed, unclaimed string) {
	claimed = filepath.Join(d.files, "lines")
	return claimed, filepath.Join(claimed, "unclaimed")
}

// TakeLines keeps a durable copy of a text file, with one line for each task.
func (d *Daemon) TakeLines(name string, r io.Reader) (lines client.Lines, err error) {
	_, dir := d.linesDirs()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return lines, err
	}
	removeOlder(dir, held.UnclaimedLife)
	f, err := os.CreateTemp(dir, "part")
	if err != nil {
		return lines, err
	}
	defer os.Remove(f.Name())
	defer f.Close()

	w := bufio.NewWriterSize(f, 64<<10)
	err = text.EachLine(name, r, maxLine, func(line []byte) error {
		if lines.Count++; lines.Count > model.MaxTasks {
			return &model.InvalidError{File: name, Msg: fmt.Sprintf("want at most %d lines in one array", model.MaxTasks)}
		}
		_, _ = w.Write(line) // an error stays
		return w.WriteByte('\n')
	})
	if err == nil && lines.Count == 0 {
		err = &model.InvalidError{File: name, Msg: "it has no lines, so there is nothing to run"}
	}
	if err != nil {
		return lines, err
	}
	lines.ID = fmt.Sprintf("%s-%d", rand.Text(), lines.Count)
	if err := cmp.Or(w.Flush(), f.Sync()); err != nil {
		return lines, err
	}
	return lines, os.Rename(f.Name(), filepath.Join(dir, lines.ID))
}

func removeOlder(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // the next lines try again
		}
	}
}

// claimLines gives an array the lines that were sent for it. undo is for an order that is then refused.
// Lines that are claimed already are so by this order, before a crash.
func (d *Daemon) claimLines(a *model.Array, id string) (undo func(), err error) {
	unknown := model.Invalidf("lines %q: the broker has none of that id; send them again", id)
	m := linesID.FindStringSubmatch(id)
	if m == nil {
		return nil, unknown
	}
	claimed, unclaimed := d.linesDirs()
	count, _ := strconv.Atoi(m[1])
	a.IDs, a.Lines = []model.IDRange{{First: 1, Last: count, Step: 1}}, filepath.Join(claimed, id)

	from := filepath.Join(unclaimed, id)
	undo = func() { _ = os.Rename(a.Lines, from) }
	if err = os.Rename(from, a.Lines); errors.Is(err, fs.ErrNotExist) {
		if _, err = os.Stat(a.Lines); err != nil {
			return nil, unknown
		}
		undo = func() {}
	}
	return undo, cmp.Or(err, platform.SyncDir(claimed), platform.SyncDir(d.files))
}
