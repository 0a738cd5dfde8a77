package joblog

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

const maxLine = 64 << 10

var errLongLine = errors.New("the line is too long to be a job")

// lines yields the lines of a file that may be gzipped, without copying them.
type lines struct {
	file   string
	in     *bufio.Reader
	number int // of the last line
}

func openLines(file string, r io.Reader) (*lines, error) {
	l := &lines{file: file, in: bufio.NewReaderSize(&sticky{r: r}, maxLine)}
	if l.startsWith("\x1f\x8b") {
		unzipped, err := gzip.NewReader(l.in)
		if err != nil {
			return nil, l.explain(err)
		}
		l.in = bufio.NewReaderSize(&sticky{r: unzipped}, maxLine)
	}
	if l.startsWith("\xef\xbb\xbf") {
		_, _ = l.in.Discard(3) // they have just been peeked at
	}

	// UTF-16 and lone CRs come from editors, so such a file is small enough to convert whole.
	head, _ := l.in.Peek(4096) // an error comes again, when the lines are read
	if l.startsWith("\xff\xfe") || l.startsWith("\xfe\xff") || bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		data, err := io.ReadAll(l.in)
		if err != nil {
			return nil, l.explain(err)
		}
		decoded, err := text.Decode(file, data)
		if err != nil {
			return nil, err
		}
		l.in = bufio.NewReaderSize(strings.NewReader(decoded), maxLine)
	}
	return l, nil
}

func (l *lines) startsWith(magic string) bool {
	head, _ := l.in.Peek(len(magic))
	return string(head) == magic
}

// next returns the next line that is not blank, trimmed. It is valid until the next call.
func (l *lines) next() ([]byte, error) {
	for {
		line, err := l.in.ReadSlice('\n')
		long := false
		for errors.Is(err, bufio.ErrBufferFull) {
			long = true
			_, err = l.in.ReadSlice('\n')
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

func (l *lines) explain(err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, io.EOF):
		return io.EOF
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
