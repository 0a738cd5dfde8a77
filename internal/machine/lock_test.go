package machine

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/model"
)

// bookAround takes a ticket for a job, and calls meanwhile once, when it has read the schedule. It tells how
// often it had to begin.
func bookAround(t *testing.T, q Queue, job Job, meanwhile func(*lock)) (tries int, err error) {
	t.Helper()
	err = q.with(func(s *session) error {
		if tries++; tries == 1 {
			// The file was made by the real clock, which is far ahead of the bubble's.
			if err := os.Chtimes(q.path(lockFile), time.Now(), time.Now()); err != nil {
				return err
			}
			meanwhile(s.lock)
		}
		_, ticket, err := s.take(job)
		t.Cleanup(func() { ticket.Close() })
		return err
	})
	return tries, err
}

func wholeMachine(t *testing.T) (Queue, Job) {
	t.Helper()
	at := time.Now().Add(time.Hour)
	return Queue{Dir: t.TempDir(), Cores: 4}, Job{Tag: "tag", Terms: &model.Terms{Cores: 4, Length: time.Hour, Window: model.Window{Earliest: at, Latest: at}}}
}

func TestAFrozenHolderIsPassedAndOverbooksNothingWhenItThaws(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, job := wholeMachine(t)
		tries, err := bookAround(t, q, job, func(l *lock) {
			l.hush()
			if _, err := take(t, q, job); err != nil {
				t.Errorf("the other: %v", err)
			}
		})
		if tries != 2 || err == nil || model.AsFault(err).Kind != model.FaultBusy {
			t.Errorf("the thawed holder began %d times, and got %v", tries, err)
		}
		lists(t, q, "1 waiting")
	})
}

func TestASlowHolderKeepsTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, job := wholeMachine(t)
		other := make(chan error)
		tries, err := bookAround(t, q, job, func(*lock) {
			go func() {
				_, err := take(t, q, job)
				other <- err
			}()
			time.Sleep(5 * lockSilence)
		})
		if refusal := <-other; tries != 1 || err != nil || refusal == nil {
			t.Errorf("the holder began %d times, and got %v; the other got %v", tries, err, refusal)
		}
	})
}

func TestTheDraftOfAnEarlierHolderCanNotBeRenamed(t *testing.T) {
	q := Queue{Dir: t.TempDir(), Cores: 4}
	draft := q.path(draftPrefix + "stale")
	if err := os.WriteFile(draft, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	lists(t, q)
	if err := os.Rename(draft, q.path(scheduleFile)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
