package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// built is the berth binary of this process's tests.
var built struct {
	once sync.Once
	dir  string
	err  error
}

// Berth returns the path of a static berth binary, which it builds the first time. [Main] removes it.
func Berth(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv(enclosedVariable); path != "" {
		return path
	}
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "berth-build-"); built.err != nil {
			return
		}
		// A test binary has no version from git, and a broker refuses a pilot of another version than its own.
		build := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Join(built.dir, "berth"), "github.com/berth/berth/cmd/berth")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			built.err = fmt.Errorf("build berth: %w\n%s", err, out)
		}
	})
	if built.err != nil {
		tb.Fatal(built.err)
	}
	return filepath.Join(built.dir, "berth")
}
