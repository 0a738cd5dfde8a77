package text

import (
	"encoding/binary"
	"errors"
	"testing"
	"unicode/utf16"

	"github.com/berth/berth/internal/model"
)

func inUTF16(order binary.AppendByteOrder, s string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestDecode(t *testing.T) {
	le, be := binary.LittleEndian, binary.BigEndian
	for _, tt := range []struct{ name, data, want string }{
		{"empty", "", ""},
		{"only a mark", "\uFEFF", ""},
		{"clean", "a\n\tb\n", "a\n\tb\n"},
		{"no last newline", "a\nb", "a\nb\n"},
		{"UTF-8 mark", "\uFEFFa\n", "a\n"},
		{"CRLF", "a\r\n\r\nb\r\n", "a\n\nb\n"},
		{"CRLF, then LF", "a\r\nb\nc\r", "a\nb\nc\n"},
		{"CRLF twice over", "a\r\r\nb\r\r\n", "a\nb\n"},
		{"CR as data among CRLF", "a\r\ntr -d '\r'\r\n", "a\ntr -d '\r'\n"},
		{"lone CR", "a\r\rb\r", "a\n\nb\n"},
		{"CR after a first LF", "a\nsed 's/\r//'\nb\r\n", "a\nsed 's/\r//'\nb\r\n"},
		{"Latin-1", "# caf\xe9\r\n", "# caf\xe9\n"},
		{"UTF-16 LE", inUTF16(le, "\uFEFFé 🙂\r\n"), "é 🙂\n"},
		{"UTF-16 BE", inUTF16(be, "\uFEFF名前\r\n"), "名前\n"},
		{"UTF-16 LE, no mark", inUTF16(le, "name: é\r\n"), "name: é\n"},
		{"UTF-16 BE, no mark", inUTF16(be, "name: é"), "name: é\n"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got, err := Decode("f", []byte(tt.data)); got != tt.want || err != nil {
				t.Errorf("Decode(%q) = %q, %v; want %q", tt.data, got, err, tt.want)
			}
		})
	}
}

func TestDecodeRefuses(t *testing.T) {
	for _, tt := range []struct{ data, want string }{
		{"\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00", "f: this is binary data (it has NUL bytes): want a text file"},
		{"\x00\x00\x00\x00", "f: this is binary data (it has NUL bytes): want a text file"},
		{"one\ntwo\n\x1f\x8b\x00", "f:3: this is binary data (it has NUL bytes): want a text file"},
		{"\xff\xfea\x00b", "f: this UTF-16 text ends in half a character: save it as UTF-8"},
	} {
		_, err := Decode("f", []byte(tt.data))
		if e, ok := errors.AsType[*model.InvalidError](err); !ok || e.Error() != tt.want {
			t.Errorf("Decode(%q) fails with %v, want %s", tt.data, err, tt.want)
		}
	}
}
