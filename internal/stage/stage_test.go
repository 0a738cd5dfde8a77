package stage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

// files is the content of a folder's files, by their paths.
type files map[string]string

func (f files) writeTo(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
	return dir
}

func filesIn(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(content)
		return err
	}))
	return found
}

// flakySite is a real relay behind a link that is cut after so many calls.
type flakySite struct {
	conn    *relay.Conn
	workdir string
	calls   atomic.Int64 // that are left
}

func newSite(t *testing.T, calls int64) *flakySite {
	t.Helper()
	s := &flakySite{workdir: t.TempDir()}
	r, err := relay.New(s.workdir, nil)
	must(t, err)
	s.conn = relay.Direct(r)
	s.calls.Store(calls)
	return s
}

const plenty = 1000

func (s *flakySite) Dial(ctx context.Context) (*relay.Conn, func(), error) {
	if s.calls.Add(-1) < 0 {
		return nil, nil, model.Faultf(model.FaultUnreachable, "cut")
	}
	return s.conn.Dial(ctx)
}

// large takes three calls to copy.
var large = strings.Repeat("0123456789", relay.ChunkSize/4)

func scan(t *testing.T, dir string, inputs ...string) *Inputs {
	t.Helper()
	in, err := new(Scanner).Scan(t.Context(), &model.Spec{SubmitDir: dir, Inputs: inputs})
	must(t, err)
	return in
}

func TestScanNamesInputsAndFollowsLinks(t *testing.T) {
	dir := files{"here/a/b": "", "here/data/file": "", "beside/c": ""}.writeTo(t, t.TempDir())
	here := filepath.Join(dir, "here")
	for name, target := range map[string]string{"link": "../a", "loop": ".", "dangling": "nowhere"} {
		must(t, os.Symlink(target, filepath.Join(here, "data", name)))
	}
	must(t, syscall.Mkfifo(filepath.Join(here, "data", "fifo"), 0o600))

	var names []string
	for _, f := range scan(t, here, "./data/", filepath.Join(here, "a/b"), "../beside/c").Files {
		names = append(names, f.Path)
	}
	same(t, []string{"data", "data/file", "data/link", "data/link/b", "a/b", "c"}, names)

	_, err := new(Scanner).Scan(t.Context(), &model.Spec{SubmitDir: here, Inputs: []string{"gone"}})
	same(t, model.FaultImpossible, model.AsFault(err).Kind)
}

func TestSendingCarriesOnWhereItWasCut(t *testing.T) {
	in := scan(t, files{"a": large, "again": large, "empty": ""}.writeTo(t, t.TempDir()), ".")
	site := newSite(t, 3) // two to ask, and one to copy
	var left int64
	send := func() error {
		return NewSender("alpha", site).Send(t.Context(), in.Sources, func(_, total int64) { left = total })
	}
	same(t, model.FaultUnreachable, model.AsFault(send()).Kind)
	site.calls.Store(plenty)
	must(t, send())
	same(t, int64(len(large)-relay.ChunkSize), left)
	same(t, files{in.Sources[0].Path: large, in.Sources[2].Path: ""}, filesIn(t, site.workdir))
}

func TestAnInputThatChangesDuringItsCopyIsNotCached(t *testing.T) {
	for _, changed := range []string{"other!", "short"} {
		dir, site := files{"a": "before"}.writeTo(t, t.TempDir()), newSite(t, plenty)
		in := scan(t, dir, "a")
		files{"a": changed}.writeTo(t, dir)
		err := NewSender("alpha", site).Send(t.Context(), in.Sources, func(int64, int64) {})
		if err == nil || !strings.Contains(err.Error(), "changed while it was being copied") {
			t.Errorf("got %v", err)
		}
		same(t, files{}, filesIn(t, site.workdir))
	}
}

// submitted returns a time that lies, by the filesystem's coarse clock, after all earlier changes and
// before all later ones.
func submitted(t *testing.T) time.Time {
	t.Helper()
	probe := filepath.Join(t.TempDir(), "probe")
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		must(t, os.WriteFile(probe, []byte("x"), 0o600))
		at, err := platform.ChangedAt(probe)
		must(t, err)
		if at.After(start) {
			return at
		}
	}
}

func fetchAll(site *flakySite, to string, since time.Time) *Fetch {
	return &Fetch{
		Site: site, From: site.workdir, To: to, Job: 7,
		Harvest: model.Harvest{Globs: []string{"*"}, Since: since}, Progress: func(int64, int64) {},
	}
}

func TestFetchingKeepsWhatChangedHereAndIsSafeToRepeat(t *testing.T) {
	site := newSite(t, plenty)
	files{"new/deep": "theirs", "old": "theirs", "edited": "theirs", "backdated": "theirs", "alike": "theirs"}.writeTo(t, site.workdir)
	here := files{"old": "mine", "edited": "mine"}.writeTo(t, t.TempDir())
	since := submitted(t)
	files{"edited": "edited", "backdated": "copied", "alike": "theirs"}.writeTo(t, here)
	must(t, os.Chtimes(filepath.Join(here, "backdated"), time.Time{}, since.Add(-time.Hour))) // as cp -p does

	for range 2 {
		delivery, err := fetchAll(site, here, since).Run(t.Context())
		must(t, err)
		same(t, files{
			"new/deep": "theirs", "old": "theirs", "alike": "theirs",
			"edited": "edited", "edited.j7": "theirs", "backdated": "copied", "backdated.j7": "theirs",
		}, filesIn(t, here))
		if len(delivery.Notices) != 2 || delivery.Incomplete {
			t.Errorf("delivery = %+v", delivery)
		}
	}
}

func TestFetchingCarriesOnWhereItWasCut(t *testing.T) {
	site, here := newSite(t, 2), t.TempDir() // one call to look, and one to copy
	files{"result": large}.writeTo(t, site.workdir)
	_, err := fetchAll(site, here, time.Time{}).Run(t.Context())
	same(t, model.FaultUnreachable, model.AsFault(err).Kind)
	if _, shown := filesIn(t, here)["result"]; shown {
		t.Error("part of a result has its name")
	}

	site.calls.Store(3)
	fetch, left := fetchAll(site, here, time.Time{}), int64(-1)
	fetch.Progress = func(done, total int64) { left = total - done }
	_, err = fetch.Run(t.Context())
	must(t, err)
	same(t, files{"result": large}, filesIn(t, here))
	same(t, 0, left)
}

func TestAResultThatCannotBeSavedIsToldOf(t *testing.T) {
	site := newSite(t, plenty)
	files{"out/a": "theirs", "b": "theirs"}.writeTo(t, site.workdir)
	here := files{"out": "a file, not a folder"}.writeTo(t, t.TempDir())
	delivery, err := fetchAll(site, here, submitted(t)).Run(t.Context())
	must(t, err)
	same(t, files{"out": "a file, not a folder", "b": "theirs"}, filesIn(t, here))
	if !delivery.Incomplete || !strings.Contains(strings.Join(delivery.Notices, ""), "out/a could not be saved, and is still in "+site.workdir) {
		t.Errorf("delivery = %+v", delivery)
	}
}
