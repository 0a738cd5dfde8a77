package pilot

import (
	"cmp"
	"io"
	"os"

	"github.com/berth/berth/internal/model"
)

// taskStreams is a task's standard streams.
type taskStreams struct {
	named          streams // holds the files that the script named
	stdin          *os.File
	stdout, stderr taskStream
}

// taskStream is where a task prints: a spool, or a file of the script's own, which from reads.
type taskStream struct{ file, from *os.File }

func (l *lane) openStreams(t *running, s *taskStreams) (err error) {
	for _, spool := range []*spool{&l.stdout, &l.stderr} {
		if spool.file == nil {
			if err := spool.open(l.tasks.scratch); err != nil {
				return setback("make a file for its output", err)
			}
		}
	}
	s.stdin, s.stdout.file, s.stderr.file = l.null, l.stdout.file, l.stderr.file
	g := l.grant
	if g.Streams == (model.Streams{}) {
		return nil
	}

	names := l.tasks.patternValues(l.names, t.position)
	names.job = taskJobID(l.bid.Tag, t.position)
	in, out, errs := names.expand(g.Streams.Stdin), names.expand(g.Streams.Stdout), names.expand(g.Streams.Stderr)
	if out != "" {
		s.stdout.file, s.stdout.from, err = s.named.openNamed(out, g)
	}
	if out != "" && (errs == "" && !g.Streams.Apart || errs == out) {
		s.stderr.file = s.stdout.file
	} else if errs != "" && err == nil {
		s.stderr.file, s.stderr.from, err = s.named.openNamed(errs, g)
	}
	if in != "" && err == nil {
		s.stdin, err = s.named.open(within(g.Command.Dir, in), os.O_RDONLY)
	}
	for _, name := range s.named.files {
		err = cmp.Or(err, l.logs.files.note(name+"\x00"))
	}
	return err
}

// keep adds what a task printed to a log. Of a file of its own, that is a copy.
func (s taskStream) keep(spool *spool, log *taskLog) (model.Extent, error) {
	if s.from == nil {
		return spool.empty(log)
	}
	start, err := s.from.Seek(0, io.SeekCurrent)
	if size := sizeOf(s.from) - start; size > 0 && err == nil {
		return log.add(s.from, start, size, 0)
	}
	return model.Extent{}, err
}

// close does not sync the script's own files, which would cost more than a short task. Closing puts them
// on the file server, and the log has a durable copy.
func (s *taskStreams) close() {
	for _, f := range s.named.opened {
		f.Close()
	}
}
