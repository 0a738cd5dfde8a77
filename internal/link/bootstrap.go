package link

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/berth/berth/internal/platform"
)

// stallTimeout is how long a session that is being set up may make no progress.
const stallTimeout = 90 * time.Second

// shell is the sh at the far end of a new session. It reads ahead of what it runs, so each piece of
// script is one compound command, and nothing more is sent until that has answered.
type shell struct {
	in    io.Writer
	out   *bufio.Reader
	stall *time.Timer // ends the session
	mark  string      // sets answers apart from banners
}

// setupError is a failure that ssh's own messages do not explain.
type setupError struct{ msg string }

func (e *setupError) Error() string { return e.msg }

// startScript uploads the binary unless it is there, and turns into the relay. Every way out of it
// ends the shell, which would otherwise take the rest of the binary for commands. Busybox's head and wc
// go byte by byte, and would take most of a second, so dd does their work.
const startScript = `{
workdir=%[1]s; berth="$workdir"/%[2]s
if [ ! -x "$berth" ]; then
	(umask 077 && mkdir -p "${berth%%/*}") || { say failed; exit 1; }
	part="$berth.$$"
	case $(dd --help 2>&1 </dev/null) in
	*BusyBox*count_bytes*) take() { dd bs=1048576 iflag=fullblock,count_bytes count=%[3]d 2>/dev/null; } ;;
	*) take() { head -c %[3]d; } ;;
	esac
	say send
	take >"$part" && [ $(dd if="$part" bs=1 skip=$((%[3]d - 1)) 2>/dev/null | wc -c) -eq 1 ] &&
		chmod 700 "$part" && mv -f "$part" "$berth" ||
		{ rm -f "$part"; say failed; exit 1; }
fi
version=$("$berth" version --short </dev/null) || { say broken; exit 1; }
say "ready $version"
exec "$berth" %[4]s "$workdir"
}
`

// startRelay leaves the relay at the far end, as that command of berth's, ready for its first call.
func (s *shell) startRelay(command, workdir string, binaries *Binaries) error {
	s.mark = "berth-" + rand.Text()
	uname, err := s.ask(fmt.Sprintf(`{ say() { printf '\n%s %%s\n' "$1"; }; say "$(uname -sm)"; }`+"\n", s.mark))
	if err != nil {
		return err
	}
	binary, err := binaries.For(uname)
	if err != nil {
		return &setupError{err.Error()}
	}

	dir := platform.Quote(workdir)
	if rest, ok := strings.CutPrefix(workdir, "~"); ok {
		dir = `"$HOME"` + platform.Quote(rest)
	}
	answer, err := s.ask(fmt.Sprintf(startScript, dir, binary.Path, binary.Size, command))
	if err == nil && answer == "send" {
		// If the far end gave up, its answer says more than the broken pipe does.
		_, _ = io.Copy(s, binary.Open())
		answer, err = s.ask("")
	}
	switch version, ready := strings.CutPrefix(answer, "ready "); {
	case err != nil:
		return err
	case answer == "broken":
		return &setupError{"berth does not run there; " + binary.Advice()}
	case !ready:
		return &setupError{fmt.Sprintf("can't store berth in %s; free some space there, or set another workdir", workdir)}
	case version != binaries.Version:
		return &setupError{fmt.Sprintf("%s is version %s, and the broker %s; install them together", binary.Source, version, binaries.Version)}
	}
	return nil
}

// Write sends part of the binary, which counts as progress.
func (s *shell) Write(p []byte) (int, error) {
	s.stall.Reset(stallTimeout)
	return s.in.Write(p)
}

// ask sends a script and returns its next answer.
func (s *shell) ask(script string) (string, error) {
	if script != "" {
		// If ssh has failed, the read below ends too, and ssh says why.
		_, _ = io.WriteString(s, script)
	}
	for {
		line, err := s.out.ReadString('\n')
		if _, answer, ok := strings.Cut(line, s.mark+" "); ok && err == nil {
			s.stall.Reset(stallTimeout)
			return strings.TrimSpace(answer), nil
		}
		if err != nil {
			return "", err
		}
	}
}
