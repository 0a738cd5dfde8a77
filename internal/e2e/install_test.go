package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

// shell runs a script that must succeed, and returns what it printed.
func shell(tb testing.TB, dir, script string, prepare func(*exec.Cmd)) string {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euxo", "pipefail", "-c", script)
	cmd.Dir = dir
	prepare(cmd)
	said, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("%v:\n%s", err, said)
	}
	return string(said)
}

// The clone has what is committed, so that is what this tests.
func TestWhatIsInstalledWorksForAUserWhoIsNotRoot(t *testing.T) {
	t.Parallel()
	testbed.Require(t, "git", "make", "dpkg-deb")
	checkout, err := filepath.Abs(filepath.Join("..", ".."))
	must(t, err)
	if exec.Command("git", "-C", checkout, "cat-file", "-e", "HEAD:Makefile").Run() != nil {
		t.Skip("this is no clone")
	}
	dir, err := os.MkdirTemp("", "berth-") // any user can enter it
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	shell(t, dir, `chmod 755 .; umask 022
		git clone -q "$URL" clone && cd clone
		CGO_ENABLED=0 GOBIN=$PWD/../installed/bin go install ./cmd/berth
		make dist SYSTEMS=linux ARCHES=$ARCH BUILD_FLAGS=
		(cd dist && sha256sum -c SHA256SUMS)
		mkdir ../archive && tar -C ../archive --strip-components=1 -xf dist/*.tar.gz
		dpkg-deb -x dist/*.deb ../deb
		cd .. && rm -rf clone
		ls archive/bin/berth-linux-$ARCH {archive,deb/usr}/share/{man/man1/berth-run.1*,bash-completion/completions/berth}`,
		func(cmd *exec.Cmd) { cmd.Env = append(cmd.Environ(), "URL=file://"+checkout, "ARCH="+runtime.GOARCH) })

	for _, prefix := range []string{"installed", "archive", "deb/usr"} {
		home := filepath.Join(dir, prefix, "home")
		must(t, os.Mkdir(home, 0o700))
		script := `trap 'berth stop' EXIT; test "$(berth run -- id -u)" -ne 0`
		if prefix != "deb/usr" { // which has the archive's program
			script += `; mkdir tmp; TMPDIR=$PWD/tmp berth demo --no-browser; rmdir tmp`
		}
		said := shell(t, home, script, func(cmd *exec.Cmd) {
			cmd.Env = []string{"HOME=" + home, "PATH=" + filepath.Join(dir, prefix, "bin") + ":/usr/bin:/bin"}
			if os.Getuid() == 0 {
				const nobody = 65534
				must(t, os.Chown(home, nobody, nobody))
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
		})
		if prefix != "deb/usr" {
			contains(t, said, "are simulated", "hello from", "after the time that was promised", "Nothing is left behind")
		}
	}
}
