package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite" // to see when the broker has saved

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/testbed"
)

// wait returns the forecast for the first queue.
func (u *user) wait(flags ...string) *client.Wait {
	u.tb.Helper()
	q := decode[client.Forecast](u, append([]string{"forecast"}, flags...)...).Queues[0]
	if q.Wait == nil {
		u.tb.Fatalf("no forecast: %s", *q.Reason)
	}
	return q.Wait
}

// waitAfterTwoPolls returns the forecast from the second listing from now. The first may have been under way.
func (u *user) waitAfterTwoPolls(flags ...string) (w *client.Wait) {
	u.tb.Helper()
	for range 2 {
		from := time.Now()
		testbed.Eventually(u.tb, "a new listing", func() bool {
			w = u.wait(flags...)
			return w.ListedAt != nil && w.ListedAt.After(from)
		})
	}
	return w
}

// about fails the test unless a wait is within 15% of what is wanted.
func about(tb testing.TB, what string, got, want time.Duration) {
	tb.Helper()
	if (got - want).Abs() > want*15/100 {
		tb.Errorf("%s is %v, want about %v", what, got, want)
	}
}

func median(w *client.Wait) time.Duration { return time.Duration(w.MedianS) * time.Second }

var small = []string{"--cores", "4", "--time", "10m"}

func TestFillingTheMachineMovesTheForecast(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	if w := u.wait(small...); w.MedianS > 10 || !w.LittleHistory {
		t.Errorf("on an idle and unknown machine: %+v", w)
	}

	release := alpha.cluster.Fill(t)
	w := u.waitAfterTwoPolls(small...)
	about(t, "the median behind a job of an hour", median(w), time.Hour)
	if w.BoundS < time.Hour.Seconds()-60 {
		t.Errorf("the bound is %v s, before the machine is free", w.BoundS)
	}
	contains(t, u.ok(append([]string{"forecast"}, small...)...), "alpha/batch", "95% BOUND", "little history")

	// The first job is not put behind the second, nor the second beside the first.
	run := u.start("run", "--nodes", "2", "--cores", "32", "--time", "2h", "--", "true")
	testbed.Eventually(t, "run to forecast", func() bool { return strings.Contains(run.stderr.String(), "j1 is expected to start in") })
	second := u.submit(append(small, "--", "true")...)
	settled := func(job client.Job) bool { return job.Forecast != nil && !job.Forecast.Provisional }
	about(t, "the wait of the first job", time.Until(u.await("j1", "a forecast", settled).Forecast.ExpectedStart), time.Hour)
	about(t, "the wait of the second job", time.Until(u.await(second, "a forecast", settled).Forecast.ExpectedStart), 3*time.Hour)
	contains(t, u.ok("show", "j1"), "Expected start", "95% bound")
	contains(t, u.ok("explain", second), "pending, expected to start in", "95% bound")

	u.ok("stop")
	about(t, "the wait after a restart", time.Until(u.await("j1", "a forecast", settled).Forecast.ExpectedStart), time.Hour)

	release()
	u.ok("wait", "j1", second)
	if job := u.job("j1"); job.Forecast != nil || job.Bids[0].Forecast != nil {
		t.Errorf("a job that has ended has the forecast %+v", job.Forecast)
	}
	alpha.awaitEmptyQueue()
	if w := u.waitAfterTwoPolls(small...); w.MedianS > 10 {
		t.Errorf("on a machine that is idle again: %+v", w)
	}
	contains(t, u.ok("site", "list"), "BOUNDS HELD", "% of ")
}

func TestAForecastPointsToTheGapBeforeAWideJob(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	block := []string{"--output=/dev/null", "--wrap=exec sleep 3600"}
	alpha.cluster.Run(t, "sbatch", append(block, "--ntasks=24", "--time=70")...)
	testbed.Eventually(t, "the first job to run", func() bool { return alpha.cluster.Jobs(t)[0].State == "RUNNING" })

	f := decode[client.Forecast](u, "forecast", "--cores", "16", "--time", "2h")
	if hints := f.Queues[0].Hints; len(hints) != 1 || hints[0].Cores != 8 || *hints[0].TimeS != 7200 || hints[0].MedianS > 10 {
		t.Errorf("with 8 cores free, the hints are %+v", hints)
	}

	alpha.cluster.Run(t, "sbatch", append(block, "--ntasks=32", "--time=120")...)
	long := []string{"--cores", "4", "--time", "2h"}
	about(t, "the median behind both", median(u.waitAfterTwoPolls(long...)), 190*time.Minute)
	contains(t, u.ok(append([]string{"forecast"}, long...)...), "With --time 1h it would start much sooner at alpha/batch")
	u.ok("run", "--cores", "4", "--time", "1h", "--", "true")
}

func TestForecastsKeepToTheSitesPoll(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	alpha.Poll = "1h"
	u.configure(alpha.settings)
	alpha.wrap("squeue", `real "$@"`)
	for range 3 {
		u.wait(small...)
	}
	contains(t, u.exits(125, "forecast", "--time", "2d").stdout, "alpha/batch", "over the queue's limit")
	if n := alpha.calls("squeue"); n != 1 {
		t.Errorf("the queue was listed %d times", n)
	}
}

// savedWaits returns how many waits the forecaster that the broker last saved has seen.
func (u *user) savedWaits() int {
	u.tb.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(u.home, "berth.db")+"?mode=ro&_pragma=busy_timeout(60000)")
	must(u.tb, err)
	defer db.Close()
	var state []byte
	must(u.tb, db.QueryRow(`SELECT state FROM forecasters`).Scan(&state))
	saved := forecast.NewSite(forecast.Options{})
	must(u.tb, saved.UnmarshalBinary(state))
	return saved.Seen()
}

func TestLearningSurvivesAStopAndAKill(t *testing.T) {
	t.Parallel()
	u, _ := oneOutpost(t, testbed.LoginOptions{})
	learning := func() string {
		l := u.siteNamed("alpha").Forecasts
		return fmt.Sprintf("%d waits, %d bounds", l.Waits, l.BoundsJudged)
	}
	u.ok("run", "--", "true")
	u.ok("stop")
	if got := learning(); got != "1 waits, 1 bounds" {
		t.Fatalf("after a stop: %s", got)
	}

	for range 3 { // of a burst, only the first and the fourth teach
		u.ok("run", "--", "true")
	}
	before, waits := learning(), u.siteNamed("alpha").Forecasts.Waits
	testbed.Eventually(t, "the broker to save", func() bool { return u.savedWaits() == waits })
	u.killBroker()
	if got := learning(); got != before || got == "1 waits, 1 bounds" {
		t.Errorf("after a kill: %s; before it: %s", got, before)
	}
}

// keepsNoName fails the test if a name is in the user's database, or in the broker's log.
func (u *user) keepsNoName(name string) {
	u.tb.Helper()
	files, err := filepath.Glob(filepath.Join(u.home, "berth.db*"))
	must(u.tb, err)
	for _, file := range append(files, u.paths().LogFile()) {
		data, err := os.ReadFile(file)
		if must(u.tb, err); strings.Contains(string(data), name) {
			u.tb.Errorf("%s holds the name %s", file, name)
		}
	}
}
