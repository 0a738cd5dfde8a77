package server_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/client"
)

const stranger = "a-user-called-zqxw"

// accounting returns a log of jobs that come an hour apart and wait for ten minutes, in no order.
func accounting(jobs int) []byte {
	log := []byte("JobID|User|Partition|Eligible|Start|End|Timelimit|ReqCPUS|State\n")
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(jobs) {
		at := 1_700_000_000 + 3600*i
		log = fmt.Appendf(log, "%d|%s%d|default|%d|%d|%d|01:00:00|2|COMPLETED\n", i+1, stranger, i%3, at, at+600, at+900)
	}
	return log
}

func (b *broker) teach(t *testing.T, log []byte, force bool) client.Import {
	t.Helper()
	result, err := b.Import(t.Context(), client.History{Site: "desk", Log: log, LogName: "jobs.txt", Force: force})
	must(t, err)
	return result
}

func (b *broker) learning(t *testing.T) client.Learning {
	t.Helper()
	list, err := b.Sites(t.Context(), false)
	must(t, err)
	return list.Sites[0].Forecasts
}

// restart has the broker load the store again, as it does when its settings change.
func (b *broker) restart(t *testing.T, settings string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(b.dir, "config.yaml"), []byte(settings), 0o600))
	must(t, second(b.Sites(t.Context(), false)))
}

const deskAlone = "sites: [{name: desk, kind: local, cores: 4}]"

func TestImportingTwiceIsImportingOnce(t *testing.T) {
	b := newBroker(t)
	first, learnt := b.teach(t, accounting(300), false), b.learning(t)
	if first.Outcome != client.ImportLearnt || first.Jobs != 300 || learnt.Waits != 300 || learnt.BoundsJudged < 250 {
		t.Fatalf("the import gave %+v, and the site has %+v", first, learnt)
	}
	b.teach(t, accounting(300), false)
	b.restart(t, deskAlone)
	if diff := cmp.Diff(learnt, b.learning(t)); diff != "" {
		t.Errorf("after another import and a restart (-want +got):\n%s", diff)
	}

	f, err := b.Forecast(t.Context(), client.JobSpec{Cores: 2, TimeS: 3600, SubmitDir: b.dir})
	if must(t, err); f.Queues[0].Wait.LittleHistory {
		t.Errorf("after 300 waits: %+v", f.Queues[0].Wait)
	}
	stored := b.stored(t)
	if !bytes.Contains(stored, []byte("BerthFS")) || bytes.Contains(stored, []byte("zqxw")) {
		t.Error("want a forecaster in the database's bytes, and no user's name")
	}
}

func TestAPoorHistoryLosesNothing(t *testing.T) {
	b := newBroker(t)
	b.teach(t, accounting(200), false)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(t, second(w.Write(accounting(300))))
	must(t, w.Close())
	for want, log := range map[string][]byte{
		"jobs.txt: the log is empty":           []byte("\n"),
		"jobs.txt: no job has a recorded wait": accounting(0),
		"jobs.txt: the file is cut short":      zipped.Bytes()[:zipped.Len()/2],
		"jobs.txt: not a job log":              []byte("dear diary\n"),
	} {
		_, err := b.Import(t.Context(), client.History{Site: "desk", Log: log, LogName: "jobs.txt", Force: true})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	short := accounting(10)
	short = short[:len(short)-30]
	if got := b.teach(t, short, false); got.Outcome != client.ImportKept || b.learning(t).Waits != 200 {
		t.Errorf("a short history gave %+v", got)
	}
	if got := b.teach(t, short, true); got.Waits != 9 || !strings.Contains(strings.Join(got.Notices, "\n"), "jobs.txt:11: want 9 fields") {
		t.Errorf("by force, it gave %+v", got)
	}
}

func TestAnImportKeepsTheJobsThatAreThere(t *testing.T) {
	b := newBroker(t)
	blocker := b.shell("await")
	blocker.Cores, blocker.TimeS, blocker.Sites = 4, 3600, []string{"desk"}
	id := b.submit(t, blocker)
	for job, err := range b.Watch(t.Context(), id) {
		if must(t, err); job.State == client.Running {
			break
		}
	}
	b.teach(t, accounting(5), false)
	f, err := b.Forecast(t.Context(), blocker)
	if must(t, err); len(f.Queues) != 1 || f.Queues[0].Wait.MedianS < 3000 || f.Queues[0].Wait.MedianS > 4000 {
		t.Errorf("behind a job of an hour: %+v", f.Queues[0].Wait)
	}
	must(t, second(b.Cancel(t.Context(), id)))
	b.wait(t, id)
}

func TestUnreadableLearningStartsAfresh(t *testing.T) {
	for why, damage := range map[string]string{
		"damaged":     `substr(state, 1, 5000)`,
		"in format 0": `CAST('BerthFS' || x'00' || 'from another version' AS BLOB)`,
	} {
		t.Run(why, func(t *testing.T) {
			b := newBroker(t)
			b.teach(t, accounting(20), false)
			b.restart(t, "sites: [{name: bench, kind: local}]")
			b.sql(t, `UPDATE forecasters SET state = `+damage)
			b.restart(t, deskAlone)
			if l := b.learning(t); l.Waits != 0 || l.Notice == nil || !strings.Contains(*l.Notice, why) {
				t.Errorf("the site has %+v", l)
			}
			if job := b.wait(t, b.submit(t, b.shell("true"))); job.State != client.Succeeded {
				t.Errorf("a job %s", job.State)
			}
			if b.teach(t, accounting(20), false); b.learning(t).Notice != nil {
				t.Error("the notice outlasts an import")
			}
		})
	}
}
