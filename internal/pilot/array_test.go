package pilot

import (
	"errors"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestATaskIsTakenOnlyIfItCanFinish(t *testing.T) {
	for _, c := range []struct {
		limit, longest, left time.Duration
		fits                 bool
	}{
		{time.Minute, time.Minute, time.Minute, true},
		{time.Minute, 0, time.Minute - time.Second, false},
		{0, 0, time.Second, true},
		{0, 0, -time.Second, false},
		{0, time.Minute, 2 * time.Minute, true},
		{0, time.Minute, 2*time.Minute - time.Second, false},
	} {
		if why := TaskOverstays(c.limit, c.longest, c.left); (why == "") != c.fits {
			t.Errorf("%+v: %q", c, why)
		}
	}
}

func TestStandInJobIDsAreNumbersThatSlurmDoesNotUse(t *testing.T) {
	ids := []string{arrayJobID(1), arrayJobID(19_999_999)}
	for _, position := range []int{0, 1, 1<<25 - 1, 1 << 25, model.MaxTasks - 1} {
		ids = append(ids, taskJobID("one", position), taskJobID("other", position))
	}
	seen := map[int64]bool{}
	for _, id := range ids {
		n, err := strconv.ParseInt(id, 10, 64)
		const special = 0xfffffff0 // from here on, Slurm's markers such as NO_VAL
		if err != nil || seen[n] || uint32(n) < unusedJobIDs || uint32(n) >= special {
			t.Errorf("%s can't serve: %v", id, err)
		}
		seen[n] = true
	}
}

func TestOnlyAShortageOfProcessesIsWaitedOut(t *testing.T) {
	failures := []error{syscall.EAGAIN, syscall.ENOMEM, syscall.EACCES, nil}
	_, err := outlast(nil, func() (_ int, err error) {
		err, failures = failures[0], failures[1:]
		return 0, err
	})
	if !errors.Is(err, syscall.EACCES) {
		t.Errorf("got %v", err)
	}
}
