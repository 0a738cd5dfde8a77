package cli

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// How often progress is shown, on a terminal and in a log.
const (
	terminalProgress = 200 * time.Millisecond
	loggedProgress   = 2 * time.Second
)

// progress is a line on stderr that says how far some work has come. Work that is soon done gets none.
type progress struct {
	app      *app
	terminal bool
	dueAt    time.Time
	logged   string
	pending  bool // a line is on the terminal, to be overwritten
}

func (a *app) newProgress(quiet time.Duration) progress {
	f, ok := a.stderr.(*os.File)
	return progress{app: a, terminal: ok && term.IsTerminal(int(f.Fd())), dueAt: time.Now().Add(quiet)}
}

// showf shows a line, if one is due.
func (p *progress) showf(format string, args ...any) {
	switch line := fmt.Sprintf(format, args...); {
	case time.Now().Before(p.dueAt):
	case p.terminal:
		fmt.Fprintf(p.app.stderr, "\r\x1b[Kberth: %s", line)
		p.pending, p.dueAt = true, time.Now().Add(terminalProgress)
	case line != p.logged:
		p.app.notef("%s", line)
		p.logged, p.dueAt = line, time.Now().Add(loggedProgress)
	}
}

// clear takes the line off the terminal.
func (p *progress) clear() {
	if p.pending {
		fmt.Fprint(p.app.stderr, "\r\x1b[K")
		p.pending = false
	}
}
