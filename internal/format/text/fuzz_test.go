package text

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzDecode checks that any bytes give clean text or an error, and that text comes through every way of saving it.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a\nb", "\uFEFFa\r\r\nb\r", "a\rb\r", "caf\xe9 “x”", "\xff\xfea\x00\n\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		s, err := Decode("f", []byte(data))
		if err != nil {
			return
		}
		if strings.Contains(s, "\x00") || s != "" && !strings.HasSuffix(s, "\n") || !utf8.ValidString(UTF8(s)) {
			t.Fatalf("got %q", s)
		}
		clean := strings.NewReplacer("\r", "", byteOrderMark, "").Replace(UTF8(s))
		want := slices.DeleteFunc(strings.Split(clean, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
		for _, saved := range []string{strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), inUTF16(binary.BigEndian, byteOrderMark+clean)} {
			if got, err := Decode("f", []byte(saved)); got != clean || err != nil {
				t.Errorf("%q gives %q, want %q: %v", saved, got, clean, err)
			}
			var lines []string
			err := EachLine("f", strings.NewReader(saved), len(clean), func(line []byte) error {
				lines = append(lines, string(line))
				return nil
			})
			if !slices.Equal(lines, want) || err != nil {
				t.Errorf("%q has the lines %q, want %q: %v", saved, lines, want, err)
			}
		}
	})
}
