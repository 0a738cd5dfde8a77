package mailbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBox(t *testing.T) Box {
	t.Helper()
	b := Box(filepath.Join(t.TempDir(), "tag"))
	must(t, b.Create(wire.Bid{Tag: "tag"}, map[string][]byte{PilotScript: []byte("#!/bin/sh\n")}))
	return b
}

func TestAVanishedFolderIsNeverWrittenAgain(t *testing.T) {
	for name, purge := range map[string]func(Box) error{
		"removed":  func(b Box) error { return os.RemoveAll(string(b)) },
		"emptied":  func(b Box) error { return errors.Join(os.RemoveAll(string(b)), os.Mkdir(string(b), 0o700)) },
		"replaced": func(b Box) error { return b.Create(wire.Bid{Tag: "another"}, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			must(t, purge(b))
			before, _ := b.list("")
			_, withdrawErr := b.Withdraw(1)
			for _, err := range []error{b.Grant(wire.Grant{ID: 1}), withdrawErr} {
				if !errors.Is(err, ErrVanished) {
					t.Errorf("got %v", err)
				}
			}
			if after, _ := b.list(""); !slices.Equal(before, after) {
				t.Errorf("it held %q, and now %q", before, after)
			}
			if won, err := b.Claim(1, 0, "life"); won || err == nil {
				t.Errorf("Claim = %v, %v", won, err)
			}
			must(t, b.Tidy())
		})
	}
}

func TestTidyingKeepsMarksAndEvidence(t *testing.T) {
	for log, want := range map[string][]string{
		"":         {"claim-1", "closed"},
		"bad node": {"claim-1", "closed", PilotLog, PilotScript},
	} {
		b := newBox(t)
		must(t, os.WriteFile(b.Path(PilotLog), []byte(log), 0o600))
		must(t, b.Grant(wire.Grant{ID: 1}))
		withdraw(t, b, 1)
		must(t, b.Tidy())
		must(t, b.Tidy())
		if names, _ := b.list(""); !slices.Equal(names, want) || !b.Closed() {
			t.Errorf("after the log %q, it holds %q, want %q", log, names, want)
		}
		if won, _ := b.Claim(1, 0, "late"); won {
			t.Error("a pilot that had read the grant could still claim it")
		}
	}
}

func TestFresheningSparesEveryFileAPurge(t *testing.T) {
	b := newBox(t)
	later := time.Now().Add(time.Hour).Truncate(time.Second)
	b.Freshen(later)
	for _, name := range []string{bidFile, PilotScript} {
		if info, err := os.Stat(b.Path(name)); err != nil || !info.ModTime().Equal(later) {
			t.Errorf("%s: %+v, %v", name, info, err)
		}
	}
}
