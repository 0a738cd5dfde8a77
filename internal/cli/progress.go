package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// How often progress is shown: on a terminal, and in a log at first and after a long while.
const (
	terminalProgress = 200 * time.Millisecond
	loggedProgress   = 2 * time.Second
	rareProgress     = time.Minute
)

// progress is a line on stderr that says how far some work has come. Work that is soon done gets none.
type progress struct {
	app      *app
	terminal bool
	dueAt    time.Time
	logged   string
	pause    time.Duration // after the last line in a log
}

func (a *app) newProgress(quiet time.Duration) progress {
	return progress{app: a, terminal: terminalWidth(a.stderr) > 0, dueAt: time.Now().Add(quiet)}
}

// terminalWidth returns 0 for what is no terminal.
func terminalWidth(w io.Writer) int {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// showf shows a line, if one is due.
func (p *progress) showf(format string, args ...any) {
	switch line := fmt.Sprintf(format, args...); {
	case time.Now().Before(p.dueAt):
	case p.terminal:
		p.app.status.show(p.app.stderr, "berth: "+line)
		p.dueAt = time.Now().Add(terminalProgress)
	case line != p.logged:
		p.app.notef("%s", line)
		p.pause = min(max(p.pause*3/2, loggedProgress), rareProgress)
		p.logged, p.dueAt = line, time.Now().Add(p.pause)
	}
}

// clear takes the line off the terminal.
func (p *progress) clear() { p.app.status.clear() }

const eraseLine = "\r\x1b[K"

// statusLine is the last line of a terminal, which progress shares with the output of a job.
type statusLine struct {
	mu      sync.Mutex
	shownOn io.Writer // while a line is there, to be overwritten
	taken   bool      // by a line of output that has not ended
}

func (s *statusLine) show(terminal io.Writer, line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.taken {
		fmt.Fprintf(terminal, "%s%.*s", eraseLine, terminalWidth(terminal)-1, line) // one that wraps can't be erased
		s.shownOn = terminal
	}
}

func (s *statusLine) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
}

func (s *statusLine) erase() {
	if s.shownOn != nil {
		fmt.Fprint(s.shownOn, eraseLine)
		s.shownOn = nil
	}
}

// above returns a writer whose output does not mix with the line.
func (s *statusLine) above(w io.Writer) io.Writer {
	if terminalWidth(w) == 0 {
		return w
	}
	return aboveStatus{s, w}
}

type aboveStatus struct {
	*statusLine
	w io.Writer
}

func (a aboveStatus) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.erase(); len(p) > 0 {
		a.taken = p[len(p)-1] != '\n'
	}
	return a.w.Write(p)
}
