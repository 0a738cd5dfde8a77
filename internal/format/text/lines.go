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

// EachLine is [Decode] for a file of any size. It calls each with every line that is not blank, without its
// end, and refuses one of more than limit bytes. The line is only valid during the call.
func EachLine(file string, r io.Reader, limit int, each func(line []byte) error) error {
	in := bufio.NewReaderSize(r, 64<<10)
	head, _ := in.Peek(in.Size()) // an error comes again
	if order := utf16Order(head); order != nil {
		endianness := unicode.LittleEndian
		if order == binary.BigEndian {
			endianness = unicode.BigEndian
		}
		in = bufio.NewReaderSize(unicode.UTF16(endianness, unicode.IgnoreBOM).NewDecoder().Reader(in), in.Size())
		head, _ = in.Peek(in.Size())
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, limit+len(byteOrderMark+"\r\r\n"))
	if !bytes.Contains(head, []byte("\n")) && bytes.Contains(head, []byte("\r")) {
		lines.Split(scanToCR)
	}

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

// scanToCR splits a file whose lines end in CR alone.
func scanToCR(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
