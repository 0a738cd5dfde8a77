// Package text holds what the readers of hand-written files share: decoding text as editors save
// it, naming what pasting has put in it, and guessing at a misspelt name.
package text

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/berth/berth/internal/model"
)

const byteOrderMark = "\uFEFF"

// Decode returns the contents of a text file with no byte-order mark and every line ended by LF.
// UTF-16 becomes UTF-8; bytes of any other encoding are kept as they are.
//
// A file that is not text gives a *model.InvalidError, with the line of the first NUL if some
// lines of text come before it.
func Decode(file string, data []byte) (string, error) {
	s := string(data)
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return "", &model.InvalidError{File: file, Msg: "this UTF-16 text ends in half a character: save it as UTF-8"}
		}
		s = fromUTF16(data, order)
	}
	s = withLF(strings.TrimLeft(s, byteOrderMark))
	if before, _, found := strings.Cut(s, "\x00"); found {
		err := &model.InvalidError{File: file, Msg: "this is binary data (it has NUL bytes): want a text file"}
		if n := strings.Count(before, "\n"); n > 0 {
			err.Line = n + 1
		}
		return "", err
	}
	return s, nil
}

// UTF8 takes the bytes of s that are not UTF-8 for Windows-1252, in which Windows saves accents and curly quotes.
// It is for formats that hold characters. A script holds bytes, which must reach the shell as they are.
func UTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for s != "" {
		c, size := utf8.DecodeRuneInString(s)
		if size == 1 {
			c = charmap.Windows1252.DecodeByte(s[0])
		}
		b.WriteRune(c)
		s = s[size:]
	}
	return b.String()
}

// utf16Order returns the byte order of UTF-16 text, or nil for anything else.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return binary.BigEndian
	}
	// With no mark, the evidence is that scripts and settings are mostly ASCII.
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		ascii := 0
		for i := 0; i+1 < len(data); i += 2 {
			if c := order.Uint16(data[i:]); ' ' <= c && c <= '~' || '\t' <= c && c <= '\r' {
				ascii++
			}
		}
		if ascii > max(1, len(data)/4) {
			return order
		}
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// withLF ends every line with LF. The first line tells how the file ends its lines; any other CR
// is data, as in a sed expression.
func withLF(s string) string {
	if i := strings.IndexAny(s, "\r\n"); i >= 0 && s[i] == '\r' {
		if strings.HasPrefix(strings.TrimLeft(s[i:], "\r"), "\n") { // a file that was converted to CRLF twice has two CRs
			lines := strings.Split(s, "\n")
			for i := range lines {
				lines[i] = strings.TrimRight(lines[i], "\r")
			}
			s = strings.Join(lines, "\n")
		} else {
			s = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s)
		}
	}
	if s != "" && !strings.HasSuffix(s, "\n") {
		s += "\n"
	}
	return s
}
