package text

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func linesOf(data string) (lines []string, err error) {
	err = EachLine("f", iotest.OneByteReader(strings.NewReader(data)), 10, func(line []byte) error {
		lines = append(lines, string(line))
		return nil
	})
	return lines, err
}

func TestLinesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	const clean = "one\n\n \t\n två \n0123456789\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		s, _ := unicode.UTF16(order, mark).NewEncoder().String(windows)
		return s
	}
	for name, data := range map[string]string{
		"clean": clean, "no last newline": strings.TrimSpace(clean), "CRLF and a mark": byteOrderMark + windows,
		"CR": strings.ReplaceAll(clean, "\n", "\r"), "CRLF twice": strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"UTF-16LE": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 with no mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		if got, err := linesOf(data); err != nil || !slices.Equal(got, []string{"one", " två ", "0123456789"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for data, want := range map[string]string{
		"one\n\nt\x00o\n":                   "f:3: the line has a NUL byte",
		"one\n01234567890\n":                "f:2: the line is too long",
		"one\n" + strings.Repeat("x", 9999): "f:2: the line is too long",
	} {
		if _, err := linesOf(data); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", data, err, want)
		}
	}
}
