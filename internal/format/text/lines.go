package text

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/internal/model"
)

// window is how much of a stream tells its encoding and its line ends.
const window = 64 << 10

// NewReader is [Decode] for a stream of any size. It leaves the CR of a CRLF, and any NUL, to its caller.
func NewReader(r io.Reader) io.Reader {
	in := bufio.NewReaderSize(r, window)
	head, _ := in.Peek(window) // an error comes again
	if order := utf16Order(head); order != nil {
		endianness := unicode.LittleEndian
		if order == binary.BigEndian {
			endianness = unicode.BigEndian
		}
		in = bufio.NewReaderSize(unicode.UTF16(endianness, unicode.IgnoreBOM).NewDecoder().Reader(in), window)
		head, _ = in.Peek(window)
	}
	if bytes.HasPrefix(head, []byte(byteOrderMark)) {
		_, _ = in.Discard(len(byteOrderMark)) // it has just been peeked at
	}
	if !bytes.Contains(head, []byte("\n")) && bytes.Contains(head, []byte("\r")) {
		return crToLF{in}
	}
	return in
}

// crToLF reads a file whose lines end in CR alone.
type crToLF struct{ io.Reader }

func (r crToLF) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// EachLine calls each with every line of a stream that is not blank, without its end, and refuses one of more
// than limit bytes. The line is only valid during the call.
func EachLine(file string, r io.Reader, limit int, each func(line []byte) error) error {
	lines := bufio.NewScanner(NewReader(r))
	lines.Buffer(nil, limit+len(byteOrderMark+"\r\r\n"))
	n := 1
	refuse := func(why string) error { return &model.InvalidError{File: file, Line: n, Msg: why} }
	tooLong := fmt.Sprintf("the line is too long: want at most %d bytes", limit)
	for ; lines.Scan(); n++ {
		line := bytes.TrimRight(bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark)), "\r")
		switch {
		case bytes.IndexByte(line, 0) >= 0:
			return refuse("the line has a NUL byte: want a text file")
		case len(line) > limit:
			return refuse(tooLong)
		case len(bytes.TrimSpace(line)) > 0:
			if err := each(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return refuse(tooLong)
	}
	return lines.Err()
}
