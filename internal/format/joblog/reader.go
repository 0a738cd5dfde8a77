package joblog

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/berth/berth/internal/format/text"
)

// The formats that a Reader tells apart.
const (
	SWF   = "swf"
	GWF   = "gwf"
	Sacct = "sacct"
)

const (
	maxBadLines = 10  // that are kept; all are counted
	maxPreamble = 100 // lines that are neither comments nor jobs, before a file is given up on
)

// errNoJob marks a line that is in order but describes no job.
var errNoJob = errors.New("no job")

// Reader streams the records of a log. Its fields describe what it has read so far.
type Reader struct {
	Format       string
	Cores        int       // the machine's size, or 0 if the log does not give it
	Epoch        int64     // add it to a record's Submit for Unix time; 0 if the log does not say
	BadLines     []BadLine // the first few
	BadLineCount int

	lines  *lines
	ahead  []byte // the line by which the format was told, if it is a job
	parse  func(line []byte) (Record, error)
	fields [][]byte
	names  map[string]string
}

// NewReader reads as far as it must to tell the format. The file's name is for errors. The zone is
// that of sacct's times, which do not state one; nil is UTC.
func NewReader(file string, in io.Reader, zone *time.Location) (*Reader, error) {
	l, err := openLines(file, in)
	if err != nil {
		return nil, err
	}
	r := &Reader{lines: l, names: map[string]string{}}
	for r.Format == "" {
		line, err := r.nextLine()
		switch {
		case errors.Is(err, io.EOF) && r.BadLineCount == 0:
			return nil, l.invalid(0, "the log is empty")
		case errors.Is(err, io.EOF), r.BadLineCount >= maxPreamble:
			return nil, l.invalid(0, "not a job log: want SWF, GWF or the output of %s", SacctCommand)
		case err != nil:
			return nil, err
		}
		if err := r.detect(line, cmp.Or(zone, time.UTC)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// detect sets the format if the line shows it, and otherwise counts the line as bad.
func (r *Reader) detect(line []byte, zone *time.Location) error {
	if s := newSacct(r, line, zone); s != nil {
		if name := s.missing(); name != "" {
			return r.lines.invalid(r.lines.number, "no %s column; make the log with %s", name, SacctCommand)
		}
		r.Format, r.parse = Sacct, s.parse
		return nil
	}
	if first, _, ok := bytes.Cut(line, []byte("|")); ok {
		if _, ok := parseID(first); ok {
			return r.lines.invalid(r.lines.number, "no header row; make the log with %s", SacctCommand)
		}
	}
	if _, err := r.parseWorkload(line); err != nil {
		r.reject(err)
		return nil
	}
	r.Format, r.parse, r.ahead = SWF, r.parseWorkload, line
	if len(r.fields) >= gwfFields {
		r.Format = GWF
	}
	return nil
}

// Read returns the next record, or io.EOF after the last. It notes bad lines and goes past them.
func (r *Reader) Read() (Record, error) {
	for {
		line, err := r.nextLine()
		if err != nil {
			return Record{}, err
		}
		switch rec, err := r.parse(line); {
		case err == nil:
			return rec, nil
		case !errors.Is(err, errNoJob):
			r.reject(err)
		}
	}
}

// nextLine returns the next line that is no comment.
func (r *Reader) nextLine() ([]byte, error) {
	if line := r.ahead; line != nil {
		r.ahead = nil
		return line, nil
	}
	for {
		switch line, err := r.lines.next(); {
		case errors.Is(err, errLongLine):
			r.reject(err)
		case err != nil:
			return nil, err
		case line[0] == ';' || line[0] == '#':
			r.readHeader(line[1:])
		default:
			return line, nil
		}
	}
}

func (r *Reader) reject(cause error) {
	if r.BadLineCount++; len(r.BadLines) < maxBadLines {
		r.BadLines = append(r.BadLines, BadLine{Line: r.lines.number, Cause: cause.Error()})
	}
}

// name returns a field as a string, allocating once for each distinct value.
func (r *Reader) name(field []byte) string {
	if len(field) == 0 || string(field) == "-1" {
		return ""
	}
	s, ok := r.names[string(field)]
	if !ok {
		s = text.UTF8(string(field))
		r.names[string(field)] = s
	}
	return s
}

// splitAt cuts a line into r.fields at each separator.
func (r *Reader) splitAt(line []byte, separator byte) {
	r.fields = r.fields[:0]
	for field := range bytes.SplitSeq(line, []byte{separator}) {
		r.fields = append(r.fields, bytes.TrimSpace(field))
	}
}
