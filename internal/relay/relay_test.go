package relay

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve returns a connection to a new relay, over pipes as over ssh.
func serve(t *testing.T) *Conn {
	t.Helper()
	r, err := New(t.TempDir(), nil)
	must(t, err)
	calls, caller := io.Pipe()
	replies, replier := io.Pipe()
	go func() { replier.CloseWithError(r.Serve(calls, replier)) }()
	conn, err := Connect(replies, caller)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func shell(script string, timeout time.Duration) Command {
	return Command{Argv: []string{"sh", "-c", script}, Timeout: timeout}
}

// The broker submits again after a refusal, so only a command that never started may count as one.
func TestOnlyACommandThatDidNotStartIsRefused(t *testing.T) {
	conn := serve(t)
	for want, tt := range map[string]struct {
		command Command
		kind    model.FaultKind
	}{
		"is not on the PATH": {Command{Argv: []string{"no-such-program"}}, model.FaultRefused},
		"the job's folder":   {Command{Argv: []string{"true"}, Dir: "/no/such/folder"}, model.FaultRefused},
		"gave no answer":     {shell("sleep 600", time.Second), model.FaultOther},
		"killed":             {shell("kill -9 $$", time.Minute), model.FaultOther},
	} {
		_, err := Exec.Call(t.Context(), conn, tt.command)
		if f := model.AsFault(err); f == nil || f.Kind != tt.kind || !strings.Contains(f.Msg, want) {
			t.Errorf("got %#v, want %q of the kind %s", f, want, tt.kind)
		}
	}
}

func TestACallThatIsGivenUpEndsItsCommandAndHoldsUpNoOther(t *testing.T) {
	conn, fifo := serve(t), filepath.Join(t.TempDir(), "fifo")
	_, err := Exec.Call(t.Context(), conn, shell("mkfifo "+fifo, time.Minute))
	must(t, err)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	hung := make(chan error)
	go func() {
		_, err := Exec.Call(ctx, conn, shell("sleep 3600 >"+fifo+" & wait", time.Hour))
		hung <- err
	}()
	child, err := os.Open(fifo) // returns once the child has started
	must(t, err)
	defer child.Close()

	if out, err := Exec.Call(t.Context(), conn, shell("echo out; echo err >&2; exit 3", time.Minute)); err != nil || out != (Output{"out\n", "err\n", 3, out.At}) {
		t.Errorf("the other call gave %+v, %v", out, err)
	}
	giveUp()
	if err := <-hung; !errors.Is(err, context.Canceled) {
		t.Errorf("the call gave %v", err)
	}
	_, err = io.ReadAll(child) // returns once it has ended
	must(t, err)
}

func TestPruningTakesOnlyOldBlobs(t *testing.T) {
	r := &Relay{info: Info{Workdir: t.TempDir()}}
	dir, now := filepath.Join(r.info.Workdir, CacheDir), time.Now()
	must(t, os.Mkdir(dir, 0o700))
	old, fresh, asked := strings.Repeat("0", 64), strings.Repeat("1", 64), strings.Repeat("2", 64)
	stays := map[string]bool{old: false, old + ".part-alpha": false, fresh: true, asked: true, "thesis.tex": true, "cafe": true}
	for name := range stays {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		if name != fresh {
			must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, now.Add(-cacheLife-time.Hour)))
		}
	}
	_, err := Have.Call(t.Context(), Direct(r), []Blob{{Path: filepath.Join(CacheDir, asked)}})
	must(t, err)

	r.pruneCache(now)
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("looking for %s gave %v", name, err)
		}
	}
}
