// Package testbed starts real schedulers and login nodes for tests.
//
// Everything listens on loopback, keeps its files in a temporary folder, needs no privileges, and
// ends with the test process, however that ends. A test whose programs are not installed is
// skipped, unless BERTH_TESTBED=required makes that a failure.
//
//	func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }
//
//	func TestOverSSH(t *testing.T) {
//		cluster := testbed.Clusters(t, 1)[0]
//		login := testbed.NewLogin(t, testbed.LoginOptions{Cluster: cluster, Shell: "tcsh"})
//		// ssh -F login.SSHConfig login.Host sbatch ...
//	}
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait. It is long because only a failing test sits it out.
const patience = 2 * time.Minute

// Eventually polls until cond is true, and fails the test if that takes two minutes.
func Eventually(tb testing.TB, what string, cond func() bool) {
	tb.Helper()
	must(tb, await(what, func() (bool, error) { return cond(), nil }))
}

// await polls until cond is true or fails. It goes by the clock, since one try can block for seconds.
func await(what string, cond func() (bool, error)) error {
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		switch done, err := cond(); {
		case err != nil:
			return fmt.Errorf("waiting for %s: %w", what, err)
		case done:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("waited %v for %s", patience, what)
		}
		time.Sleep(pause)
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// tempDir ignores TMPDIR: the path of a Unix socket must be short, and munge insists on folders
// that everyone can enter and only their owner can change.
func tempDir() (string, error) {
	dir, err := os.MkdirTemp("/tmp", "berth-bed-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// writeFiles writes private files under dir, by their relative paths.
func writeFiles(dir string, files map[string]string) error {
	var errs []error
	for name, text := range files {
		path := filepath.Join(dir, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600))
	}
	return errors.Join(errs...)
}

// shellQuote quotes s for a Bourne shell.
func shellQuote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// output returns a command's trimmed standard output, or an error that has its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
