package joblog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// write makes a log from rows of job, submit, run, allocated cores, requested cores and requested time.
func write(t *testing.T, header string, rows ...[6]int) string {
	t.Helper()
	content := []byte(header + "\n")
	for _, r := range rows {
		content = fmt.Appendf(content, "%d %d 0 %d %d -1 -1 %d %d -1 1 1 1 1 1 1 -1 -1\n", r[0], r[1], r[2], r[3], r[4], r[5])
	}
	path := filepath.Join(t.TempDir(), "small.swf.txt")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoad(t *testing.T) {
	path := write(t, "; MaxProcs: 8",
		[6]int{1, 0, 10, 16, 4, 60},
		[6]int{2, 150, 99, 4, -1, 60},
		[6]int{3, 100, 10, 4, 2, 60},
		[6]int{4, 150, 10, 1, 1, 60},
		[6]int{5, 150, 0, 1, 1, 60},
		[6]int{6, 150, 10, 1, 1, -1},
		[6]int{7, 150, 10, -1, -1, 60},
		[6]int{8, -1, 10, 1, 1, 60},
		[6]int{9, 200, 10, 1, 9, 60},
		[6]int{10, 100 + 86400, 10, 1, 1, 60},
	)
	log, err := Load(path, Options{Days: 1})
	if err != nil {
		t.Fatal(err)
	}
	same(t, log, &Log{
		Name: "small", Format: SWF, Cores: 8,
		Jobs: []Job{{ID(3), 0, 10, 60, 2}, {ID(2), 50, 60, 60, 4}, {ID(4), 50, 10, 60, 1}},
		Dropped: []Drop{
			{"wider than the machine", 2}, {"no run time", 1}, {"no requested time", 1}, {"no cores", 1}, {"no submit time", 1},
		},
	})

	if log, err = Load(path, Options{Cores: 16}); err != nil || len(log.Jobs) != 6 {
		t.Errorf("on a wider machine: got %+v, %v, want 6 jobs", log, err)
	}
}

func TestLoadNeedsASizeAndAJob(t *testing.T) {
	path := write(t, "", [6]int{1, 0, 10, 4, 4, 60})
	if _, err := Load(path, Options{}); !errors.Is(err, ErrNoSize) {
		t.Errorf("got %v, want ErrNoSize", err)
	}
	if _, err := Load(path, Options{Cores: 2}); err == nil || !strings.HasSuffix(err.Error(), "no job to replay; wider than the machine: 1") {
		t.Errorf("got %v, want the reason why no job is left", err)
	}
}
