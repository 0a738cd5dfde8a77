package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/testbed"
)

// madeIn is where make-fixture has its files.
const madeIn = "/srv"

// rehouse has the settings and the records name the copy's own folder.
func (f fixture) rehouse(t *testing.T) {
	t.Helper()
	db := f.database(t)
	for _, table := range []string{"specs", "bids", "sites"} {
		_, err := db.Exec(`UPDATE `+table+` SET record = replace(record, $1, $2)`, madeIn, string(f))
		must(t, err)
	}
	must(t, db.Close())
	settings := f.path("home", "config.yaml")
	must(t, os.WriteFile(settings, bytes.ReplaceAll(read(t, settings), []byte(madeIn), []byte(f)), 0o600))
}

// berth runs a command, which must succeed, and returns its output as it would be where the fixture was made.
func (f fixture) berth(t *testing.T, args ...string) []byte {
	t.Helper()
	binary := testbed.Berth(t)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	var said bytes.Buffer
	cmd.Dir, cmd.Stderr = f.path("work"), &said
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + string(f), "BERTH_HOME=" + f.path("home"), "TZ=UTC"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("berth %q: %v\n%s", args, err, &said)
	}
	return bytes.ReplaceAll(out, []byte(f), []byte(madeIn))
}

// ended waits for the job with a name to end.
func (f fixture) ended(t *testing.T, name string) client.Job {
	t.Helper()
	var list client.JobList
	testbed.Eventually(t, "the job "+name+" to end", func() bool {
		must(t, json.Unmarshal(f.berth(t, "--json", "list", "--name", name), &list))
		return len(list.Jobs) == 1 && list.Jobs[0].State.Final()
	})
	return list.Jobs[0]
}

func TestABrokerCarriesOnWhereAnEarlierOneStopped(t *testing.T) {
	onEachFixture(t, func(t *testing.T, f fixture) {
		f.rehouse(t)
		t.Cleanup(func() {
			f.berth(t, "stop")
			if socket, err := (home.Home{State: f.path("home")}).Socket(); err == nil {
				os.RemoveAll(filepath.Dir(socket))
			}
		})

		for name, want := range map[string]client.JobState{
			"unseen": client.Succeeded, "waiting": client.Succeeded, "cut": client.Lost, "inside": client.Lost,
		} {
			if job := f.ended(t, name); job.State != want {
				t.Errorf("the job %s is %s, want %s", name, job.State, want)
			}
		}
		starts := slices.Sorted(slices.Values(strings.Fields(string(read(t, f.path("work", "starts"))))))
		if !slices.Equal(starts, []string{"cut", "inside", "unseen", "waiting"}) {
			t.Errorf("the starts are %q, want each job's once", starts)
		}
		for name, want := range map[string]string{"succeeded": "out\n", "array": "task 3\n", "unseen": "result of unseen\n"} {
			if got := string(f.berth(t, "logs", f.ended(t, name).ID)); !strings.Contains(got, want) {
				t.Errorf("the output of the job %s is %q, and lacks %q", name, got, want)
			}
		}

		for _, path := range f.glob(t, "answers/*") {
			command, answer, _ := strings.Cut(string(read(t, path)), "\n")
			stillSays(t, "berth "+command, []byte(answer), f.berth(t, strings.Fields("--json "+command)...))
		}
	})
}
