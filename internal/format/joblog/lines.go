package joblog

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// A little gzip can stand for far more than memory holds.
const (
	maxLine  = 64 << 10
	maxLines = 20_000_000
	maxText  = 4 * model.GiB
)

var (
	errLongLine = errors.New("the line is too long to be a job")
	errLongLog  = fmt.Errorf("the log is too long: want at most %d lines and %s of text; keep only its latest jobs", maxLines, model.FormatSize(maxText))
)

// lines yields the lines of a file that may be gzipped, without copying them.
type lines struct {
	file   string
	in     *bufio.Reader
	number int   // of the last line
	size   int64 // of the text so far
}

func openLines(file string, r io.Reader) (*lines, error) {
	l := &lines{file: file, in: bufio.NewReaderSize(&sticky{r: r}, maxLine)}
	var plain io.Reader = l.in
	if magic, _ := l.in.Peek(2); string(magic) == "\x1f\x8b" { // an error comes again
		unzipped, err := gzip.NewReader(l.in)
		if err != nil {
			return nil, l.explain(err)
		}
		plain = &sticky{r: unzipped}
	}
	l.in = bufio.NewReaderSize(text.NewReader(plain), maxLine)
	return l, nil
}

// next returns the next line that is not blank, trimmed. It is valid until the next call.
func (l *lines) next() ([]byte, error) {
	for {
		line, err := l.slice()
		long := false
		for errors.Is(err, bufio.ErrBufferFull) {
			long = true
			_, err = l.slice()
		}
		if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
			return nil, l.explain(err)
		}
		l.number++
		if long {
			return nil, errLongLine
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			return line, nil
		}
	}
}

// slice returns the next line, or as much of it as there is room for.
func (l *lines) slice() ([]byte, error) {
	line, err := l.in.ReadSlice('\n')
	if l.size += int64(len(line)); len(line) > 0 && (l.size > maxText || l.number == maxLines) {
		return nil, errLongLog
	}
	return line, err
}

func (l *lines) explain(err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, io.EOF):
		return io.EOF
	case errors.Is(err, errLongLog):
		return l.invalid(0, "%v", err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return l.invalid(0, "the file is cut short after line %d; copy it again", l.number)
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.As(err, &corrupt):
		return l.invalid(0, "the gzip data is damaged (found after line %d); copy the file again", l.number)
	}
	return fmt.Errorf("reading %s: %w", l.file, err)
}

func (l *lines) invalid(line int, format string, args ...any) error {
	return &model.InvalidError{File: l.file, Line: line, Msg: fmt.Sprintf(format, args...)}
}

// sticky repeats a reader's first error, which bufio hands out only once, even to a Peek.
type sticky struct {
	r   io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}
