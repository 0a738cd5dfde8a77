package batch

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/format/text"
)

// isApostrophe reports whether c, coming after before, is part of a word such as "Ann’s".
func isApostrophe(c rune, before string) bool {
	return c == '’' && before != "" && !strings.HasSuffix(before, "=")
}

// Words cuts a directive into words by sbatch's rules, which serve for qsub too and are not a shell's: a
// backslash works inside either kind of quote but does not protect a blank, and # starts a comment even in
// the middle of a word.
func Words(s string) ([]string, error) {
	var words []string
	for {
		s = strings.TrimLeftFunc(s, text.IsBlank)
		if s == "" || s[0] == '#' {
			return words, nil
		}
		w, rest, err := cutWord(s)
		if err != nil {
			return nil, err
		}
		words, s = append(words, w), rest
	}
}

func cutWord(s string) (w, rest string, err error) {
	var b strings.Builder
	var quote rune
	for escaped := false; s != ""; {
		c, size := utf8.DecodeRuneInString(s)
		bare := quote == 0
		switch {
		case bare && text.IsInvisible(c):
		case bare && (text.IsBlank(c) || c == '#' && !escaped):
			return b.String(), s, nil
		case escaped:
			escaped = false
			b.WriteRune(c)
		case c == '\\':
			escaped = true
		case bare && (c == '"' || c == '\''):
			quote = c
		case !bare && c == quote:
			quote = 0
		case bare && text.IsCurlyQuote(c) && !isApostrophe(c, b.String()):
			return "", "", fmt.Errorf("the directive %s", text.Pasted(string(c)))
		default:
			b.WriteRune(c)
		}
		s = s[size:]
	}
	if quote != 0 {
		return "", "", fmt.Errorf("the quote %c is never closed: close it, or write \\%[1]c for the character itself", quote)
	}
	return b.String(), "", nil
}
