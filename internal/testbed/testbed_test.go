package testbed

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// awaitLines waits for a file to hold n whole lines, and returns them.
func awaitLines(t *testing.T, path string, n int) []string {
	t.Helper()
	var data []byte
	Eventually(t, fmt.Sprintf("%d lines in %s", n, path), func() bool {
		data, _ = os.ReadFile(path)
		return strings.Count(string(data), "\n") >= n
	})
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")
}

// folderWithFile returns a folder that holds one file, called "file".
func folderWithFile(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, writeFiles(dir, map[string]string{"file": ""}))
	return dir
}

func ended(pid int) bool {
	state, _ := status(pid)
	return state == 0 || state == 'Z'
}

// verdict records how a test would have ended.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skip(args ...any)  { v.text = "skip: " + fmt.Sprint(args...) }
func (v *verdict) Fatal(args ...any) { v.text = "fail: " + fmt.Sprint(args...) }

func TestRequire(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the testbed needs Linux")
	}
	t.Setenv("PATH", t.TempDir())
	for setting, want := range map[string]string{"": "skip", "required": "fail"} {
		t.Setenv("BERTH_TESTBED", setting)
		v := &verdict{TB: t}
		Require(v, "sbatch", "squeue", "fish")
		equal(t, v.text, want+": missing sbatch, squeue, fish; on Debian: apt-get install fish slurm-client")
	}
}

func TestNothingOutlivesAKilledTest(t *testing.T) {
	if os.Getenv("TESTBED_VICTIM") != "" {
		playVictim(t)
		return
	}
	requireSlurm(t)
	Require(t, "sshd", "ssh")
	victim := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "TESTBED_VICTIM=1")
	stdin, err := victim.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	var clusterDir, loginDir string
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	if _, err := fmt.Sscanf(line, "ready %s %s", &clusterDir, &loginDir); err != nil {
		rest, _ := io.ReadAll(stdout)
		t.Fatalf("the victim printed %s%s", line, rest)
	}
	defer os.RemoveAll(clusterDir)
	defer os.RemoveAll(loginDir)

	pids := readProcesses().descendants(victim.Process.Pid)
	sleepers := 0
	for _, pid := range pids {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "sleep\n" {
			sleepers++
		}
	}
	equal(t, sleepers, 2)
	must(t, victim.Process.Kill())
	_ = victim.Wait()
	for _, pid := range pids {
		Eventually(t, fmt.Sprint("process ", pid, " to end"), func() bool { return ended(pid) })
	}
}

// playVictim leaves a job running, a process detached from its session, and the controller frozen.
func playVictim(t *testing.T) {
	t.Helper()
	c := NewCluster(t, Options{Nodes: 1})
	l := NewLogin(t, LoginOptions{})
	l.Run(t, "setsid sleep 600 >/dev/null 2>&1 &")
	c.Run(t, "sbatch", "--output=out", "--wrap=sleep 600 & echo started; wait")
	awaitLines(t, filepath.Join(c.dir, "out"), 1)
	c.Freeze(t)
	fmt.Println("ready", c.dir, l.dir)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
