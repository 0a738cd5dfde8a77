package mailbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// FuzzJournal checks that whatever follows a record does not hide it, and that a journal which is read while
// it is written gives the same records as one that is read whole.
func FuzzJournal(f *testing.F) {
	first, second := wire.Encode(model.Record{Seq: 1, Kind: model.RecordUp}), wire.Encode(model.Record{Seq: 2, Kind: model.RecordReady})
	f.Add(second, uint(20))
	f.Add(slices.Concat(second, []byte("\x00\x00\n"), second), uint(200))
	path := filepath.Join(f.TempDir(), "journal")
	f.Fuzz(func(t *testing.T, rest []byte, cut uint) {
		data := slices.Concat(first, rest)
		readAt := func(written int, offset int64) ([]model.Record, int64, error) {
			must(t, os.WriteFile(path, data[:written], 0o600))
			return readJournal(path, offset)
		}
		whole, size, err := readAt(len(data), 0)
		if err != nil || size >= pageSize {
			return
		}
		if len(whole) == 0 || whole[0].Seq != 1 || data[size-1] != '\n' {
			t.Fatalf("read %+v, in %d bytes", whole, size)
		}
		early, n, err := readAt(int(cut%uint(len(data))), 0)
		must(t, err)
		late, m, err := readAt(len(data), n)
		must(t, err)
		if !slices.EqualFunc(slices.Concat(early, late), whole, func(a, b model.Record) bool { return a.Seq == b.Seq }) || n+m != size {
			t.Errorf("read %+v and then %+v, want %+v", early, late, whole)
		}
	})
}
