package tether

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/stage"
	"github.com/berth/berth/internal/testbed"
)

// bench is one bid whose allocation is a process that the test starts, and kills. It is that bid's scheduler too.
type bench struct {
	site.Driver
	*testing.T
	options Options
	courier *Courier
	bid     *model.Bid
	spec    *model.Spec
	runs    atomic.Bool
	open    atomic.Bool // one more shell may be started, so that none is still writing when the test ends
	heard   sync.Map    // the kinds of record
}

func (b *bench) Snapshot(context.Context, []string) (s model.Snapshot, _ error) {
	if b.runs.Load() {
		s.Entries = []model.Entry{{Tag: b.bid.Tag, Phase: model.PhaseRunning}}
	}
	return s, nil
}

func (b *bench) Reported(report model.Report) {
	for _, r := range report.Records {
		b.heard.Store(r.Kind, true)
	}
}

func (*bench) LinkLost(string, error)                         {}
func (*bench) Copying(model.JobID, model.BidID, int64, int64) {}
func (*bench) Printed(model.JobID)                            {}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func (b *bench) shell(ctx context.Context, _ *model.Bid) (io.ReadWriteCloser, error) {
	if !b.runs.Load() || !b.open.Swap(false) {
		return nil, errors.New("it does not run")
	}
	sh := exec.CommandContext(ctx, "sh")
	in, inErr := sh.StdinPipe()
	out, outErr := sh.StdoutPipe()
	if err := errors.Join(inErr, outErr, sh.Start()); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = sh.Wait() })
	return pipes{out, in}, nil
}

func newBench(t *testing.T, script string) *bench {
	t.Helper()
	b := &bench{
		T: t, bid: &model.Bid{ID: 1, Job: 1, Tag: model.NewTag(1, 1, 1)},
		spec: &model.Spec{Command: []string{"sh", "-c", script}, SubmitDir: t.TempDir()},
	}
	b.options = Options{
		Site: config.Site{Name: "far", Kind: config.KindHost, MaxIdle: time.Minute, NodeWorkdir: t.TempDir()},
		Hub:  &Hub{Dir: t.TempDir()}, Driver: b, Shell: b.shell,
		Shared: courier.Shared{Binaries: link.FindBinaries(testbed.Berth(t), "devel"), Scanner: &stage.Scanner{}, Logs: logs.Dir(t.TempDir()), Observer: b},
	}
	return b
}

// broker starts one, which stages the bid if it is the first.
func (b *bench) broker() (stop func()) {
	ctx, stop := context.WithCancel(b.Context())
	first := b.courier == nil
	var err error
	b.courier, err = Open(ctx, b.options)
	must(b.T, err)
	if first {
		b.bid.Place, err = b.courier.Stage(ctx, b.bid, b.spec)
		must(b.T, err)
	}
	b.open.Store(true)
	b.courier.Follow(b.bid)
	return stop
}

func (b *bench) allocate() *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), "sh", "-c", Waiting(b.options.Site, b.bid))
	must(b.T, cmd.Start())
	b.runs.Store(true)
	return cmd
}

func (b *bench) await(kind model.RecordKind) {
	b.Helper()
	testbed.Eventually(b, "the record "+string(kind), func() bool {
		_, heard := b.heard.Load(kind)
		return heard
	})
}

func (b *bench) grant() {
	b.Helper()
	b.await(model.RecordReady)
	must(b.T, b.courier.Grant(b.Context(), b.bid, 1, b.spec))
	b.await(model.RecordStarted)
}

func TestAShellCarriesAJobAcrossBrokers(t *testing.T) {
	t.Parallel()
	gate := filepath.Join(t.TempDir(), "gate")
	b := newBench(t, "until [ -e "+gate+" ]; do sleep 0.05; done; echo done >result; exit 3")
	stop := b.broker()
	allocation := b.allocate()
	b.grant()
	stop()
	must(t, os.WriteFile(gate, nil, 0o600))

	b.broker()
	b.await(model.RecordEnded)
	_, err := b.courier.Collect(t.Context(), b.bid, b.spec, model.Harvest{Globs: []string{"result"}})
	must(t, err)
	must(t, b.courier.Tidy(t.Context(), b.bid))
	_ = allocation.Wait()
	result, _ := os.ReadFile(filepath.Join(b.spec.SubmitDir, "result"))
	left, _ := os.ReadDir(b.options.Site.NodeWorkdir)
	if code := allocation.ProcessState.ExitCode(); string(result) != "done\n" || code != 3 || len(left) > 0 {
		t.Errorf("the result is %q, the exit code %d, and the node still has %v", result, code, left)
	}
}

func TestAnAllocationThatStartsAgainGetsNoNewFolder(t *testing.T) {
	t.Parallel()
	b := newBench(t, "exec sleep 600")
	stop := b.broker()
	first := b.allocate()
	b.grant()
	stop()
	must(t, first.Process.Kill())
	_ = first.Wait()
	b.runs.Store(false)

	b.options.Site.NodeWorkdir = t.TempDir() // another node
	b.broker()
	withdraw := func(want model.FaultKind) {
		t.Helper()
		if _, err := b.courier.Withdraw(t.Context(), b.bid, 1); !is(err, want) {
			t.Errorf("withdrawing a claimed grant gives %v, want a fault of the kind %s", err, want)
		}
	}
	must(t, b.allocate().Wait()) // it is sent away
	withdraw(model.FaultAdrift)
	b.runs.Store(false)
	withdraw(model.FaultVanished)
	must(t, b.courier.Tidy(t.Context(), b.bid))
}

func TestAllocationsLeaveWhenNoBrokerComes(t *testing.T) {
	t.Parallel()
	tag := model.NewTag(1, 1, 1)
	o := orders{Workdir: filepath.Join(t.TempDir(), tag), MaxIdle: time.Second}
	if out, err := exec.Command("sh", "-c", o.waiting()).CombinedOutput(); err == nil || !strings.Contains(string(out), "no broker has come") {
		t.Errorf("an allocation with no berth ended with %v: %s", err, out)
	}

	// This hub would turn the token away, and so end the tether in another way, if that were ever sent.
	o.URL, o.Pin, o.Token = newHub(t).Door.URL+Route+tag, "sha256//another", "secret"
	cmd := exec.Command(testbed.Berth(t), "tether")
	cmd.Stdin = bytes.NewReader(o.encode())
	out, err := cmd.CombinedOutput()
	if _, gone := os.Stat(o.Workdir); err == nil || gone == nil || !strings.Contains(string(out), "no broker has answered") {
		t.Errorf("a tether that met the wrong key ended with %v, and its folder with %v: %s", err, gone, out)
	}
}
