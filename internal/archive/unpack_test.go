package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

// packed returns an archive whose files are full of x.
func packed(tb testing.TB, headers ...tar.Header) []byte {
	tb.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		h.Format = tar.FormatGNU
		err := w.WriteHeader(&h)
		if err == nil && h.Typeflag != tar.TypeDir {
			_, err = w.Write(bytes.Repeat([]byte("x"), int(h.Size)))
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return b.Bytes()
}

const room = 10 * EntryCost

func TestBadArchivesAreRefused(t *testing.T) {
	for _, c := range []struct {
		headers []tar.Header
		want    string
	}{
		{[]tar.Header{{Name: "../a"}}, "leads out of its folder"},
		{[]tar.Header{{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "b"}}, "neither a file nor a folder"},
		{[]tar.Header{{Name: "a"}, {Name: "a/b"}}, "both a file and a folder"},
		{[]tar.Header{{Name: "a/b"}, {Name: "a"}}, "both a file and a folder"},
		{[]tar.Header{{Name: strings.Repeat("a", 300)}}, "too long a name"},
		{[]tar.Header{{Name: strings.Repeat("a", maxName+1)}}, "at most 4096 bytes and 128 levels"},
		{[]tar.Header{{Name: strings.Repeat("a/", maxDepth) + "a"}}, "at most 4096 bytes and 128 levels"},
		{[]tar.Header{{Name: "a", Size: room}}, "too large"},
		{[]tar.Header{{Name: strings.Repeat("a/", 10) + "a"}}, "too large"},
		{[]tar.Header{{Name: "d/", Typeflag: tar.TypeDir, Size: -room}, {Name: "a", Size: room}}, "too large"},
	} {
		_, err := Unpack(bytes.NewReader(packed(t, c.headers...)), t.TempDir(), Unpacking{Most: room})
		if !isRefusal(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q gives %v, want %q", c.headers[0].Name, err, c.want)
		}
	}
}

func isRefusal(err error) bool {
	_, invalid := errors.AsType[*model.InvalidError](err)
	return invalid || errors.Is(err, ErrTooLarge)
}

// FuzzUnpack checks that an archive leaves only files and folders, inside its folder and within its limit.
// The headers are made here, since hardly any other bytes have a right checksum.
func FuzzUnpack(f *testing.F) {
	f.Add("a/b", "a/", byte(tar.TypeDir), uint16(3), uint16(0))
	f.Add("./a", "../b", byte(tar.TypeReg), uint16(40_000), uint16(1100))
	f.Fuzz(func(t *testing.T, file, other string, kind byte, size, cut uint16) {
		var b bytes.Buffer
		w := tar.NewWriter(&b)
		for _, h := range []*tar.Header{{Name: file, Size: int64(size)}, {Name: other, Typeflag: kind, Linkname: ".."}} {
			if w.WriteHeader(h) == nil {
				_, _ = w.Write(make([]byte, h.Size)) // an entry that is cut short will do too
			}
		}
		outer := t.TempDir()
		dir := filepath.Join(outer, "in")
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if _, err := Unpack(bytes.NewReader(b.Bytes()[:max(b.Len()-int(cut), 0)]), dir, Unpacking{Most: room}); err != nil && !isRefusal(err) {
			t.Errorf("got %#v, want a refusal", err)
		}
		cost := int64(0)
		err := filepath.Walk(outer, func(path string, info fs.FileInfo, err error) error {
			switch {
			case err != nil || path == outer || path == dir:
			case !strings.HasPrefix(path, dir+"/") || info.Mode().Type()&^fs.ModeDir != 0:
				t.Errorf("it left %s, of mode %v", path, info.Mode())
			case info.IsDir():
				cost += EntryCost
			default:
				cost += EntryCost + info.Size()
			}
			return err
		})
		if err != nil || cost > room {
			t.Errorf("it left %d bytes, with room for %d: %v", cost, room, err)
		}
	})
}
