package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/testbed"
)

// processesWith returns the processes that have a variable.
func processesWith(variable string) []int { return platform.Family(-2, variable) }

func TestJobsRunInTheirImage(t *testing.T) {
	t.Parallel()
	for _, runtime := range []string{"apptainer", "podman"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			testbed.Require(t, runtime)
			image := testbed.NewImage(t)
			name := map[string]string{"apptainer": "docker-archive:" + image.Archive, "podman": image.Name}[runtime]
			u, data := newUser(t), filepath.Join(t.TempDir(), `a, "b": c`)
			must(t, os.Mkdir(data, 0o700))
			must(t, os.WriteFile(filepath.Join(data, "file"), []byte("data\n"), 0o600))
			u.env = append(append(u.env, image.Env...), "OUTSIDE=leaked")
			u.configure(settings{Name: "here", Kind: "local", Cores: 2, Container: runtime, Paths: map[string]string{"DATA": data}})
			in := func(script string, flags ...string) []string {
				return slices.Concat(flags, []string{"--image", name, "--env", "MARK=" + u.dir, "--", "sh", "-c", script})
			}
			nothingIsLeft := func() {
				t.Helper()
				testbed.Eventually(t, "the containers to go", func() bool {
					return len(processesWith("MARK="+u.dir))+len(image.Containers(t)) == 0
				})
			}

			const text = "it's $(id) \"a\\\nb\" é"
			script := u.write("job.sh", "#!/bin/sh\n"+`test -e /in-image && cat "$DATA/file" && echo "$TEXT|$1|$OUTSIDE|$BERTH_SITE $(wc -l <$BERTH_HOSTFILE)" >result; exit 7`)
			r := u.exits(7, "run", "--image", name, "--needs", "DATA", "--env", "TEXT="+text, "--check", "test -e /in-image", script, text)
			if got := u.read("result"); r.stdout != "data\n" || got != text+"|"+text+"||here 1\n" {
				t.Errorf("it wrote %q; %v", got, r)
			}

			slot := decode[client.Slot](u, "book", "--cores", "2", "--time", "1h")
			u.exits(127, "run", "--slot", slot.ID, "--image", name, "--", "git") // which this machine has
			u.ok(append([]string{"run"}, in(`test -e /in-image && touch $TMPDIR/x && echo $BERTH_TASK_ID >>tasks`, "--slot", slot.ID, "--array", "1-3")...)...)
			if got := slices.Sorted(strings.FieldsSeq(u.read("tasks"))); !slices.Equal(got, []string{"1", "2", "3"}) {
				t.Errorf("the tasks were %q", got)
			}
			u.ok("cancel", slot.ID)

			id := u.submit(in(`trap 'echo saved >saved; exit' TERM; echo >up; sleep 600 & wait`)...)
			u.awaitFile("up")
			u.ok("cancel", id)
			u.awaitFile("saved")
			nothingIsLeft()

			id = u.submit(in(`echo >doomed; exec sleep 600`)...)
			u.awaitFile("doomed")
			must(t, syscall.Kill(pilotOf(t, u, id), syscall.SIGKILL))
			nothingIsLeft()

			for _, flags := range [][]string{{"--time", "2s"}, {"--time", "2s", "--array", "1-1"}} {
				if r := u.run(append([]string{"run"}, in(`trap '' TERM; sleep 600`, flags...)...)...); r.code == 0 {
					t.Errorf("it outlasted its time: %v", r)
				}
				nothingIsLeft()
			}
		})
	}
}

// pilotOf returns the process of the one pilot of a user's job on this machine.
func pilotOf(tb testing.TB, u *user, job string) int {
	tb.Helper()
	for _, pid := range processesWith("BERTH_HOME=" + u.home) {
		line, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "cmdline"))
		if argv := strings.Split(string(line), "\x00"); len(argv) > 3 && argv[1] == "pilot" && strings.Contains(filepath.Base(argv[3]), job+"-") {
			return pid
		}
	}
	tb.Fatalf("%s has no pilot", job)
	return 0
}

func TestASiteThatCannotStartTheImageLosesOnlyItsBid(t *testing.T) {
	t.Parallel()
	image, u := testbed.NewImage(t), newUser(t)
	u.env = append(u.env, image.Env...)
	site := func(name, runtime, setup string) settings {
		return settings{Name: name, Kind: "local", Cores: 1, Container: runtime, Setup: setup}
	}
	u.configure(site("off", "none", ""), site("bare", "", "PATH=/nowhere"), site("good", "podman", ""))
	for name, why := range map[string]string{"off": "container: none", "bare": "needs apptainer, podman or docker"} {
		r := u.run("run", "--site", name, "--image", image.Name, "--", "touch", "ran")
		contains(t, r.stderr, why)
	}
	r := u.run("run", "--site", "good", "--image", "docker-archive:"+u.dir+"/missing.tar", "--", "touch", "ran")
	contains(t, r.stderr, "with podman failed", "missing.tar")
	if _, err := os.Stat(filepath.Join(u.dir, "ran")); err == nil {
		t.Error("a job ran without its image")
	}
	if got := u.ok("run", "--image", image.Name, "--", "sh", "-c", "test -e /in-image && echo $BERTH_SITE"); got != "good\n" {
		t.Errorf("it ran at %q", got)
	}
	contains(t, u.run("run", "--image=--privileged", "--", "true").stderr, "want a name such as")
}
