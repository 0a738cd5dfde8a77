package mailbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func journal(t *testing.T, b Box, life string) *Journal {
	t.Helper()
	j, err := b.OpenJournal(life)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	return j
}

// reader follows a folder, and notes each record as its life and its number.
type reader struct {
	Cursor
	seen []string
}

func (r *reader) read(t *testing.T, b Box) {
	t.Helper()
	news, err := b.Read(r.Cursor)
	must(t, err)
	r.Cursor = news.Cursor
	for _, record := range news.Records {
		r.seen = append(r.seen, fmt.Sprint(record.Life, record.Seq))
	}
}

func (r *reader) saw(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(r.seen, want) {
		t.Fatalf("read %q, want %q", r.seen, want)
	}
}

var up, ready = model.Record{Kind: model.RecordUp}, model.Record{Kind: model.RecordReady}

func TestRecordsAreReadOnceAndOldestLifeFirst(t *testing.T) {
	b, now := newBox(t), time.Now()
	first, second := journal(t, b, "z"), journal(t, b, "a")
	must(t, first.Append(now, up, ready))
	must(t, second.Append(now.Add(time.Minute), up))
	var r reader
	r.read(t, b)
	must(t, second.Append(now.Add(time.Minute), ready))
	r.read(t, b)
	r.read(t, b)
	r.saw(t, "z1", "z2", "a1", "a2")
}

func TestAJournalThatShowsShortOrOutOfOrderIsReadWhenItIsWhole(t *testing.T) {
	b := newBox(t)
	must(t, journal(t, b, "a").Append(time.Now(), up, ready, ready))
	path := b.Path("life-a")
	whole, err := os.ReadFile(path)
	must(t, err)

	for name, partly := range map[string]func(n int) []byte{
		"from the start": func(n int) []byte { return whole[:n] },
		"from the end":   func(n int) []byte { return append(make([]byte, len(whole)-n), whole[len(whole)-n:]...) },
		"back and forth": func(n int) []byte { return whole[:n*(1-n%2)] },
	} {
		t.Run(name, func(t *testing.T) {
			var r reader
			for n := range whole {
				must(t, os.WriteFile(path, partly(n), 0o600))
				if r.read(t, b); len(r.seen) == 3 {
					t.Fatalf("all was read from %q", partly(n))
				}
			}
			must(t, os.WriteFile(path, whole, 0o600))
			r.read(t, b)
			r.saw(t, "a1", "a2", "a3")
		})
	}
}

func TestRecordsThatCouldNotBeWrittenComeWithTheNext(t *testing.T) {
	b := newBox(t)
	j := journal(t, b, "a")
	writable := j.file
	j.file = nil // which fails every write
	if j.Append(time.Now(), up) == nil {
		t.Fatal("the failure was not reported")
	}
	j.file = writable
	must(t, j.Append(time.Now(), ready))
	var r reader
	r.read(t, b)
	r.saw(t, "a1", "a2")
}

func TestTheCursorFollowsBeatsAndOutput(t *testing.T) {
	b := newBox(t)
	must(t, errors.Join(b.Beat(9), b.Beat(10), os.WriteFile(b.Path(Stdout), []byte("out"), 0o600)))
	var r reader
	r.read(t, b)
	must(t, os.Truncate(b.Path(beatFile), 5))
	if r.read(t, b); r.Beat != 10 || r.Stdout != 3 || r.Stderr != 0 {
		t.Errorf("got %+v", r.Cursor)
	}
	must(t, os.Remove(b.Path(bidFile)))
	if _, err := b.Read(r.Cursor); !errors.Is(err, ErrVanished) {
		t.Errorf("without its bid: %v", err)
	}
}
