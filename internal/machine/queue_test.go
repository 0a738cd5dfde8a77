package machine

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// take takes a ticket, which lasts until the file is closed.
func take(t *testing.T, q Queue, job Job) (lock *os.File, err error) {
	t.Helper()
	job.Tag = "tag"
	err = q.with(func(s *session) (err error) {
		_, lock, err = s.take(job)
		return err
	})
	t.Cleanup(func() { lock.Close() })
	return lock, err
}

func mustTake(t *testing.T, q Queue, cores int) *os.File {
	t.Helper()
	lock, err := take(t, q, Job{Cores: cores})
	if err != nil {
		t.Fatal(err)
	}
	return lock
}

func lists(t *testing.T, q Queue, want ...string) {
	t.Helper()
	l, err := q.List()
	var got []string
	for _, e := range l.Entries {
		got = append(got, e.Handle.ID+" "+e.State)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestTicketsAreInTheOrderOfTheirNumbersAndNoneIsReused(t *testing.T) {
	q := Queue{Dir: t.TempDir(), Cores: 4}
	for range 8 {
		mustTake(t, q, 1).Close()
	}
	lists(t, q)
	if files, _ := os.ReadDir(q.Dir); len(files) != 3 {
		t.Errorf("dead tickets were left: %v", files)
	}
	mustTake(t, q, 4)
	mustTake(t, q, 4)
	lists(t, q, "9 running", "10 waiting")
}

func TestALiveTicketKeepsItsCoresWhenTheOtherFilesAreSpoilt(t *testing.T) {
	q := Queue{Dir: t.TempDir(), Cores: 4}
	mustTake(t, q, 4)
	for _, name := range []string{counterFile, scheduleFile} {
		if err := os.WriteFile(q.path(name), []byte("{\x00"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	mustTake(t, q, 4)
	lists(t, q, "1 running", "2 waiting")
}

func TestBrokersThatAskAtOnceDoNotOverbook(t *testing.T) {
	q, at := Queue{Dir: t.TempDir(), Cores: 4}, time.Now().Add(time.Hour)
	var signed atomic.Int32
	var brokers sync.WaitGroup
	for range 12 {
		brokers.Go(func() {
			_, err := take(t, q, Job{Terms: &model.Terms{Cores: 1, Length: time.Hour, Window: model.Window{Earliest: at, Latest: at}}})
			if err == nil {
				signed.Add(1)
			} else if model.AsFault(err).Kind != model.FaultBusy {
				t.Error(err)
			}
		})
	}
	if brokers.Wait(); signed.Load() != 4 {
		t.Errorf("4 cores were signed for %d times", signed.Load())
	}
}
