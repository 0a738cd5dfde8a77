package e2e

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the drivers
	_ "modernc.org/sqlite"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// smallDisk is a tmpfs of 8M, in a mount namespace that only one user's commands enter.
type smallDisk struct {
	tb   testing.TB
	dir  string // as those commands see it
	from string // as the test does
}

// withSmallDisk returns a user whose commands see an empty disk.
func withSmallDisk(tb testing.TB) (*user, smallDisk) {
	tb.Helper()
	testbed.Require(tb, "nsenter", "mount")
	testbed.RequireOffline(tb)             // which takes the same user namespaces
	dir, err := os.MkdirTemp("", "berth-") // short enough for the broker's socket to be on it too
	must(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	keeper := exec.Command("unshare", "--mount", "--map-root-user", "sh", "-c", `mount -t tmpfs -o size=8m none "$0" && echo && exec cat`, dir)
	var said output
	keeper.Stderr = &said
	stay, err := keeper.StdinPipe()
	must(tb, err)
	mounted, err := keeper.StdoutPipe()
	must(tb, errors.Join(err, keeper.Start()))
	tb.Cleanup(func() { _ = errors.Join(stay.Close(), keeper.Wait()) })
	if _, err := io.ReadFull(mounted, make([]byte, 1)); err != nil {
		tb.Fatalf("mount a tmpfs: %s", &said)
	}

	u, pid := newUser(tb), strconv.Itoa(keeper.Process.Pid)
	u.prepare = func(cmd *exec.Cmd) {
		cmd.Args = append([]string{"nsenter", "--target", pid, "--user", "--mount", "--preserve-credentials", "--", "env", "--chdir", cmd.Dir}, cmd.Args...)
		cmd.Path, cmd.Err = exec.LookPath("nsenter")
	}
	return u, smallDisk{tb, dir, filepath.Join("/proc", pid, "root", dir)}
}

// house puts a user's home on the disk, and gives it a site whose folder is elsewhere.
func (d smallDisk) house(u *user) {
	d.tb.Helper()
	u.env = append(u.env, "BERTH_HOME="+d.dir)
	settings := fmt.Sprintf("sites: [{name: desk, kind: local, cores: 4, workdir: %q}]", d.tb.TempDir())
	must(d.tb, os.WriteFile(filepath.Join(d.from, "config.yaml"), []byte(settings), 0o600))
}

// fill takes all the room but so many bytes, until the function that it returns is called.
func (d smallDisk) fill(but int64) (free func()) {
	d.tb.Helper()
	f, err := os.Create(filepath.Join(d.from, "ballast"))
	must(d.tb, err)
	defer f.Close()
	if _, err := f.Write(make([]byte, 9<<20)); !errors.Is(err, syscall.ENOSPC) {
		d.tb.Fatalf("filling the disk gave %v", err)
	}
	info, err := f.Stat()
	must(d.tb, err)
	must(d.tb, f.Truncate(info.Size()-but))
	return func() { must(d.tb, os.Remove(f.Name())) }
}

// gated is a job that adds a line to a file when it starts, and ends once the file go is there.
func gated(name, then string) []string {
	return []string{"--", "sh", "-c", "echo " + name + " >>starts; until [ -e go ]; do sleep 0.02; done; " + then}
}

func bytesOf(tb testing.TB, path string) []byte {
	tb.Helper()
	content, err := os.ReadFile(path)
	must(tb, err)
	return content
}

func TestABrokerThatHasNoRoomToStartSaysSo(t *testing.T) {
	t.Parallel()
	u, disk := withSmallDisk(t)
	disk.house(u)
	refuses := func(but int64) {
		t.Helper()
		defer disk.fill(but)()
		contains(t, u.exits(1, "list").stderr, "the broker did not start", disk.dir, "is full", "make room there")
	}
	// It gets as far as its lock, its database, and the first of its tables.
	for _, but := range []int64{0, 4 << 10, 60 << 10} {
		refuses(but)
	}

	id := u.submit(gated("first", "echo done")...)
	u.await(id, "to run", is(client.Running))
	u.ok("stop")
	before := bytesOf(t, filepath.Join(disk.from, "berth.db"))
	refuses(0)
	refuses(4 << 10)
	if !bytes.Equal(before, bytesOf(t, filepath.Join(disk.from, "berth.db"))) {
		t.Error("the database was changed")
	}
	u.write("go", "")
	u.ok("wait", id)
	if got := u.ok("logs", id) + u.read("starts"); got != "done\nfirst\n" {
		t.Errorf("its output and the starts are %q", got)
	}
}

func TestABrokerWhoseDiskFillsRefusesAndThenCarriesOn(t *testing.T) {
	t.Parallel()
	u, disk := withSmallDisk(t)
	disk.house(u)
	u.ok("run", "--", "echo", "early")
	id := u.submit(gated("taken", "echo done")...)
	u.await(id, "to run", is(client.Running))
	waiting := u.start("wait", id)

	free := disk.fill(0)
	full := "the disk of " + disk.dir + "/berth.db is full; make room there"
	contains(t, u.exits(1, append([]string{"submit"}, gated("refused", "")...)...).stderr, full)
	u.write("go", "")
	testbed.Eventually(t, "wait to say why nothing happens", func() bool { return strings.Contains(waiting.stderr.String(), full) })
	contains(t, u.ok("show", id), full)
	contains(t, u.ok("logs", "j1"), "early")

	free()
	if r := waiting.wait(); r.code != 0 {
		t.Fatalf("wait gave %s", r)
	}
	u.ok(append([]string{"run"}, gated("later", "")...)...)
	if got := u.ok("logs", id) + u.read("starts"); got != "done\ntaken\nlater\n" {
		t.Errorf("its output and the starts are %q", got)
	}
}

func TestOutputThatDoesNotFitWaitsAtItsSite(t *testing.T) {
	t.Parallel()
	const size = 3 << 20
	for name, arrange := range map[string]func(*user, smallDisk){
		"beside the database": func(u *user, disk smallDisk) { disk.house(u) },
		"on a disk of its own": func(u *user, disk smallDisk) {
			u.more = fmt.Sprintf(`"files": %q`, disk.dir)
			u.configure(settings{Name: "desk", Kind: "local"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, disk := withSmallDisk(t)
			arrange(u, disk)
			id := u.submit(gated("once", fmt.Sprint("yes | head -c ", size))...)
			u.await(id, "to run", is(client.Running))
			free := disk.fill(size / 3)
			u.write("go", "")
			job := u.await(id, "to be held up", func(job client.Job) bool { return job.Reason != nil })
			contains(t, *job.Reason, "the disk of "+disk.dir, "is full; make room there")
			if job.State != client.Running {
				t.Errorf("with its output cut short, the job is %s", job.State)
			}

			free()
			u.ok("wait", id)
			if got := u.ok("logs", id); got != strings.Repeat("y\n", size/2) || u.read("starts") != "once\n" {
				t.Errorf("%d of %d bytes have come, and the starts are %q", len(got), size, u.read("starts"))
			}
		})
	}
}

func TestADamagedDatabaseIsLeftAloneUntilABackupTakesItsPlace(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.ok("run", "--", "echo", "kept")
	u.ok("backup", "saved.tar.gz")
	u.ok("run", "--", "true")
	u.ok("stop")
	path := filepath.Join(u.home, "berth.db")
	whole := bytesOf(t, path)
	const page = 4096
	scribbled := bytes.Clone(whole)
	copy(scribbled[bytes.Index(whole, []byte(`"kind":"submitted"`))/page*page:], strings.Repeat("scribble", page/8)) // of the events, which no start reads

	for name, damaged := range map[string][]byte{
		"emptied": {}, "truncated": whole[:len(whole)/2], "zeroed": make([]byte, len(whole)), "scribbled": scribbled,
	} {
		must(t, os.WriteFile(path, damaged, 0o600))
		for _, command := range [][]string{{"list"}, {"backup", "saved.tar.gz"}, {"restore", "--force", "saved.tar.gz"}} {
			contains(t, u.exits(1, command...).stderr, path+" is damaged", "move it aside", "berth restore")
		}
		if !bytes.Equal(damaged, bytesOf(t, path)) {
			t.Errorf("the %s database was changed", name)
		}
	}

	must(t, os.Rename(path, path+".damaged"))
	u.ok("restore", "saved.tar.gz")
	if got := u.ok("logs", "j1") + u.submit("--", "true"); got != "kept\nj3" {
		t.Errorf("the old job's output and the next id are %q", got)
	}
	u.ok("wait", "j3")
}

func TestADatabaseFromANewerBerthIsLeftForThat(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"sqlite", "pgx"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			location := filepath.Join(u.home, "berth.db")
			named := location
			if driver == "pgx" {
				location, named = testbed.Database(t), "postgres://berth@127.0.0.1:"
				u.env = append(u.env, "BERTH_DATABASE="+location)
			}
			query := func(statement string) (answer string) {
				t.Helper()
				db, err := sql.Open(driver, location)
				must(t, err)
				must(t, errors.Join(db.QueryRow(statement).Scan(&answer), db.Close()))
				return answer
			}
			contents := func() string {
				if driver == "sqlite" {
					return string(bytesOf(t, location))
				}
				return query(`SELECT concat(broker, lease, (SELECT string_agg(record, '' ORDER BY id) FROM jobs)) FROM broker, lease`)
			}
			id := u.submit(gated("once", "")...)
			u.ok("stop")
			query(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE) RETURNING version_id`)

			before := contents()
			for _, command := range [][]string{{"list"}, {"serve"}, {"backup", "saved.tar.gz"}} {
				contains(t, u.exits(1, command...).stderr, named, "is from a newer berth", "format 9999", "upgrade berth")
			}
			if contents() != before {
				t.Error("the database was changed")
			}

			query(`DELETE FROM goose_db_version WHERE version_id = 9999 RETURNING version_id`)
			u.write("go", "")
			if u.ok("wait", id); u.read("starts") != "once\n" {
				t.Errorf("the starts are %q", u.read("starts"))
			}
		})
	}
}
