package pilot

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// keptEnd is how much is kept of each end of a task's stream. With the line between, that is under 64 MB.
const keptEnd = 32_000_000 - 512

// spool is the nameless file that takes one stream of a lane's tasks, one after the other.
type spool struct {
	mu      sync.Mutex // against trim
	file    *os.File
	punched int64 // up to where the middle is a hole
	dropped int64 // bytes that were cut off after the head, where no hole can be made
}

// open gives the spool a new file.
func (s *spool) open(dir string) error {
	f, err := os.CreateTemp(dir, "spool")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file, err = os.OpenFile(f.Name(), os.O_RDWR|os.O_APPEND, 0)
	s.punched, s.dropped = 0, 0
	return err
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file.Close()
	s.file = nil
}

// trim frees the space of what a running task has printed between the head and the tail.
func (s *spool) trim() {
	if !s.mu.TryLock() { // it is being emptied
		return
	}
	defer s.mu.Unlock()
	size := sizeOf(s.file)
	from, to := max(s.punched, keptEnd), size-keptEnd
	switch {
	case size < s.punched: // the task has truncated it
		s.punched = 0
	case to <= from:
	case platform.Punch(s.file, from, to-from) == nil:
		s.punched = to
	case s.file.Truncate(keptEnd) == nil:
		s.dropped += size - keptEnd
	}
}

// empty moves what a task has printed to a log.
func (s *spool) empty(to *taskLog) (model.Extent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := sizeOf(s.file)
	if size == 0 {
		return model.Extent{}, nil
	}
	extent, err := to.add(s.file, 0, size, s.dropped)
	s.punched, s.dropped = 0, 0
	return extent, cmp.Or(err, s.file.Truncate(0))
}

func sizeOf(f *os.File) int64 {
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// taskLog is a file in a runner's folder that all of its tasks add to, each in one piece.
type taskLog struct {
	file  *os.File
	dirty atomic.Bool

	mu     sync.Mutex
	size   int64
	buffer [32 << 10]byte
}

// Write appends. The caller holds the lock.
func (l *taskLog) Write(p []byte) (int, error) {
	n, err := l.file.WriteAt(p, l.size)
	if l.size += int64(n); err != nil {
		// WriteAt does not count a short write, and what the broker may have copied must not change.
		l.size = max(l.size, sizeOf(l.file))
	}
	l.dirty.Store(true)
	return n, err
}

// add appends a part of a file, or its head and its tail. dropped is how much it lacks after the head.
func (l *taskLog) add(from io.ReaderAt, offset, size, dropped int64) (model.Extent, error) {
	head := min(size, keptEnd)
	tail := min(size-head, keptEnd)
	var gap []byte
	if missing := size - head - tail + dropped; missing > 0 {
		gap = fmt.Appendf(nil, "\nberth: %d bytes are left out here; a script's --output keeps all\n", missing)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	start := l.size
	_, err := io.CopyBuffer(l, io.NewSectionReader(from, offset, head), l.buffer[:])
	if err == nil && gap != nil {
		_, err = l.Write(gap)
	}
	if err == nil {
		_, err = io.CopyBuffer(l, io.NewSectionReader(from, offset+size-tail, tail), l.buffer[:])
	}
	return model.Extent{start, l.size - start}, err
}

// note appends a text.
func (l *taskLog) note(text string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.Write([]byte(text))
	return err
}

// sync makes all that has been added durable.
func (l *taskLog) sync() {
	if l.dirty.Swap(false) {
		complain(l.file.Sync())
	}
}
