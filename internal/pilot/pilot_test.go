package pilot

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// allocation is two nodes, for as long as the job asks and then the slack.
type allocation struct {
	Host
	slack time.Duration
}

func (allocation) Shorten(context.Context, time.Duration) error { return nil }
func (allocation) ID() string                                   { return "42" }
func (allocation) Nodes() ([]string, []int)                     { return []string{"n1", "n2"}, []int{2, 1} }
func (a allocation) Limit(t time.Duration) time.Duration        { return t + a.slack }
func (allocation) Env([]string, *wire.Grant) []string           { return nil }
func (allocation) Fate(context.Context) (model.Cause, error)    { return "", nil }

// trial is a bid's folder, and the folder of its job.
type trial struct {
	*testing.T
	mailbox.Box
	allocation
	dir string
}

func newTrial(t *testing.T, bid wire.Bid) *trial {
	t.Helper()
	tr := &trial{T: t, Box: mailbox.Box(filepath.Join(t.TempDir(), "tag")), dir: t.TempDir()}
	bid.Tag, bid.Dir = "tag", tr.dir
	if bid.Check != nil {
		bid.Check.Dir = tr.dir
	}
	tr.must(tr.Create(bid, nil))
	return tr
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(script string) wire.Command { return wire.Command{Argv: []string{"sh", "-c", script}} }

func (t *trial) offer(g wire.Grant) {
	t.Helper()
	g.ID, g.Command.Dir = 1, t.dir
	t.must(t.Grant(g))
}

// fly runs a life of the pilot, and returns its last record.
func (t *trial) fly(wantCode int) (last model.Record) {
	t.Helper()
	if code, err := Run(t.Box, t.allocation); code != wantCode || err != nil {
		t.Fatalf("Run = %d, %v; want %d", code, err, wantCode)
	}
	news, err := t.Read(mailbox.Cursor{})
	t.must(err)
	if n := len(news.Records); n > 0 {
		last = news.Records[n-1]
	}
	return last
}

func (t *trial) holds(path, want string) {
	t.Helper()
	if got, _ := os.ReadFile(within(t.dir, path)); string(got) != want {
		t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func TestOnlyTheFirstLifeRunsTheJob(t *testing.T) {
	tr := newTrial(t, wire.Bid{})
	tr.offer(wire.Grant{Command: shell("echo $BERTH_CORES $(cat $BERTH_HOSTFILE); echo oops >&2; exit 3")})
	tr.fly(3)
	tr.fly(0)
	tr.holds(tr.Path(mailbox.Stdout), "3 n1 n1 n2\n")
	tr.holds(tr.Path(mailbox.Stderr), "oops\n")
}

func TestAnIdlePilotLeaves(t *testing.T) {
	if last := newTrial(t, wire.Bid{MaxIdle: 20 * time.Millisecond}).fly(0); last.Cause != model.CauseIdle {
		t.Errorf("got %+v", last)
	}
}

func TestALatePilotLeavesAtOnce(t *testing.T) {
	tr := newTrial(t, wire.Bid{MaxIdle: time.Hour})
	tr.offer(wire.Grant{Command: shell("exit 3")})
	tr.must(tr.Close())
	if last := tr.fly(0); last.Kind != "" {
		t.Errorf("got %+v", last)
	}
}

func TestAJobIsLeftUnclaimed(t *testing.T) {
	for name, c := range map[string]struct {
		check  string
		slack  time.Duration
		cause  model.Cause
		detail string
	}{
		"when the check fails":         {"echo no GPU; exit 4", 0, model.CauseUnfit, "exit code 4: no GPU"},
		"when too little time is left": {"true", -time.Minute, model.CauseIdle, "too little time"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, wire.Bid{Time: time.Hour, Check: new(shell(c.check))})
			tr.slack = c.slack
			tr.offer(wire.Grant{Command: shell("exit 3")})
			if last := tr.fly(0); last.Cause != c.cause || !strings.Contains(last.Detail, c.detail) {
				t.Errorf("got %+v", last)
			}
			if claimed, err := tr.Withdraw(1); claimed || err != nil {
				t.Errorf("Withdraw = %v, %v", claimed, err)
			}
		})
	}
}

func TestThePilotEnforcesOnlyALimitThatTheSchedulerDoesNot(t *testing.T) {
	for slack, code := range map[time.Duration]int{0: 0, time.Minute: 143} {
		tr := newTrial(t, wire.Bid{})
		tr.slack = slack
		tr.offer(wire.Grant{Time: time.Millisecond, Command: wire.Command{Argv: []string{"sleep", "1"}}})
		if last := tr.fly(code); (last.Cause == model.CauseTimeLimit) != (slack > 0) {
			t.Errorf("with %v to spare: %+v", slack, last)
		}
	}
}

func TestAJobIsStoppedWhenItsFolderIsClosed(t *testing.T) {
	tr := newTrial(t, wire.Bid{})
	tr.offer(wire.Grant{Command: shell("touch " + tr.Path("closed") + "; exec sleep 600")})
	if last := tr.fly(143); last.Cause != model.CauseDismissed {
		t.Errorf("got %+v", last)
	}
}

func TestProgramsStartAsInAShell(t *testing.T) {
	for program, code := range map[string]int{"no-such-program": 127, "./missing": 127, "./data": 126, "./bare": 5} {
		tr := newTrial(t, wire.Bid{})
		tr.must(os.WriteFile(filepath.Join(tr.dir, "data"), nil, 0o644))
		tr.must(os.WriteFile(filepath.Join(tr.dir, "bare"), []byte("exit 5"), 0o755))
		tr.offer(wire.Grant{Command: wire.Command{Argv: []string{program}}})
		tr.fly(code)
	}
}

func TestAScriptsOwnFilesAreCopiedForTheBroker(t *testing.T) {
	for appending, want := range map[bool]string{false: "in\nerr\n", true: "old\nin\nerr\n"} {
		tr := newTrial(t, wire.Bid{})
		tr.must(os.WriteFile(filepath.Join(tr.dir, "42.in"), []byte("in\n"), 0o644))
		tr.must(os.WriteFile(filepath.Join(tr.dir, "fit.out"), []byte("old\n"), 0o644))
		streams := model.Streams{Stdin: "%j.in", Stdout: "%x.out", Append: appending}
		tr.offer(wire.Grant{Name: "fit", Streams: streams, Command: shell("cat; echo err >&2")})
		tr.fly(0)
		tr.holds("fit.out", want)
		tr.holds(tr.Path(mailbox.Stdout), "in\nerr\n")
	}
}

func TestFileNamePatterns(t *testing.T) {
	values := patternValues{job: "42", name: "100%j", host: "n1", user: "ada"}
	for pattern, want := range map[string]string{
		"%x-%j.out":   "100%j-42.out",
		"%5j/%N/%u":   "00042/n1/ada",
		"%99j":        "0000000042",
		"%A_%a.%2t":   "42_4294967294.00",
		"%%j %s %q %": "%j batch %q %",
		`a\%j-%j`:     "a%j-%j",
		"none":        os.DevNull,
	} {
		if got := values.expand(pattern); got != want {
			t.Errorf("%q gives %q, want %q", pattern, got, want)
		}
	}
}

func TestARenewalCorrectsTheClock(t *testing.T) {
	// By what was measured at staging, the window would open in an hour.
	now := time.Now()
	tr := newTrial(t, wire.Bid{Window: model.Window{Earliest: now, Latest: now}, Skew: time.Hour})
	tr.must(tr.Renew(wire.Renewal{At: now}))
	tr.offer(wire.Grant{Command: shell("exit 3")})
	tr.fly(3)
}

func TestThePilotEnforcesTheLimitOfAJobInALongerAllocation(t *testing.T) {
	tr := newTrial(t, wire.Bid{Time: time.Millisecond, Length: time.Hour})
	tr.offer(wire.Grant{Time: time.Millisecond, Command: wire.Command{Argv: []string{"sleep", "600"}}})
	if last := tr.fly(143); last.Cause != model.CauseTimeLimit {
		t.Errorf("got %+v", last)
	}
}
