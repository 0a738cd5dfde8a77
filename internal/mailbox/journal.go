package mailbox

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// Journal is the records of one life. Each life has a file of its own, because appending from two
// hosts is not atomic.
type Journal struct {
	life    string
	file    *os.File
	size    int64
	seq     int
	pending []byte // records that could not be written yet
}

// OpenJournal starts the journal of a life.
func (b Box) OpenJournal(life string) (*Journal, error) {
	f, err := os.OpenFile(b.Path(lifePrefix+life), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &Journal{life: life, file: f}, platform.SyncDir(string(b))
}

// Add numbers and dates records, for the next Append to write along with its own.
func (j *Journal) Add(now time.Time, records ...model.Record) {
	for _, r := range records {
		j.seq++
		r.Life, r.Seq, r.At = j.life, j.seq, now.UTC()
		j.pending = append(j.pending, wire.Encode(r)...)
	}
}

// Append adds records, and makes them durable. After an error, such as a full disk, they are kept, and
// written by the next call that succeeds.
func (j *Journal) Append(now time.Time, records ...model.Record) error {
	j.Add(now, records...)
	if _, err := j.file.WriteAt(j.pending, j.size); err != nil {
		return err
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.size, j.pending = j.size+int64(len(j.pending)), nil
	return nil
}

// Close ends the journal.
func (j *Journal) Close() error { return j.file.Close() }

// Beat writes a heartbeat over the last, so that a long job's take no more room than a short one's.
func (b Box) Beat(count int) error {
	f, err := os.OpenFile(b.Path(beatFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(wire.Encode(wire.Beat{Count: count}))
	return errors.Join(err, f.Close())
}

// Cursor is how far a folder has been read. The zero Cursor is its start.
type Cursor struct {
	Journals       map[string]int64 // bytes, by life
	Beat           int
	Stdout, Stderr int64 // their sizes
	Exited         bool
}

// News is the records after a cursor, and the cursor after those.
type News struct {
	Records []model.Record
	Cursor  Cursor
	More    bool // there may be others after them already
}

// pageSize is about how much of a journal is read at once. A runner's can have megabytes.
const pageSize = 256 << 10

// Read returns the whole records that follow the cursor, life by life, oldest first. It stops before
// a record that is only partly there, and after a page of a long journal.
func (b Box) Read(after Cursor) (News, error) {
	names, err := b.list("")
	if errors.Is(err, fs.ErrNotExist) || err == nil && !slices.Contains(names, bidFile) {
		_, err = b.Bid()
	}
	if err != nil {
		return News{}, err
	}

	next := after
	next.Journals = map[string]int64{}
	maps.Copy(next.Journals, after.Journals)
	var lives [][]model.Record
	more := false
	for _, name := range names {
		switch life, isJournal := strings.CutPrefix(name, lifePrefix); {
		case isJournal:
			records, n, err := readJournal(b.Path(name), next.Journals[life])
			if err != nil {
				return News{}, err
			}
			if next.Journals[life] += n; n > 0 {
				lives = append(lives, records)
			}
			more = more || n >= pageSize
		case name == beatFile:
			if beat, err := read[wire.Beat](b.Path(name)); err == nil {
				next.Beat = beat.Count
			}
		case name == exitedFile: // listed before the journals are read, so no record comes after it
			next.Exited = true
		case name == Stdout:
			next.Stdout = size(b.Path(name))
		case name == Stderr:
			next.Stderr = size(b.Path(name))
		}
	}
	slices.SortFunc(lives, func(x, y []model.Record) int { return x[0].At.Compare(y[0].At) })
	next.Exited = next.Exited && !more
	return News{slices.Concat(lives...), next, more}, nil
}

func readJournal(path string, offset int64) (records []model.Record, n int64, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	for lines := bufio.NewReader(io.NewSectionReader(f, offset, 1<<62)); n < pageSize; {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		r, length, err := wire.Decode[model.Record](line)
		if errors.Is(err, wire.ErrPartial) {
			break
		} else if err != nil {
			return nil, 0, err
		}
		records, n = append(records, r), n+int64(length)
	}
	return records, n, nil
}

func size(path string) int64 {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	n, _ := f.Seek(0, io.SeekEnd)
	return n
}
