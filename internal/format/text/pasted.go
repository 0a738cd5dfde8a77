package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pasted names the first character in s that a web page or a word processor put in place of a
// plain one, as the end of a sentence about s. It returns "" if there is none.
func Pasted(s string) string {
	for _, c := range s {
		var what, remedy string
		switch {
		case c <= unicode.MaxASCII:
			continue
		case IsCurlyQuote(c):
			what, remedy = "a curly quote", `retype it as " or '`
		case unicode.Is(unicode.Pd, c) || c == '−':
			what, remedy = "a typographic dash", "retype it as - or --"
		case IsInvisible(c):
			what, remedy = "an invisible character", "retype the line"
		case unicode.IsSpace(c):
			what, remedy = "a no-break space", "retype it as a plain space"
		default:
			continue
		}
		return fmt.Sprintf("has %s (%#U), as text pasted from a web page does: %s", what, c, remedy)
	}
	return ""
}

// PastedAt is [Pasted] for the character at which a parser stopped, having read so many bytes of s.
func PastedAt(s string, read int64) string {
	i := int(min(read, int64(len(s)))) - 1
	for i > 0 && !utf8.RuneStart(s[i]) {
		i--
	}
	c, _ := utf8.DecodeRuneInString(s[max(i, 0):])
	return Pasted(string(c))
}

// IsCurlyQuote reports whether c is a quotation mark of print.
func IsCurlyQuote(c rune) bool { return strings.ContainsRune("“”„‘’", c) }

// StartsWithCurlyQuote reports whether s was meant to be in quotes, and is not.
func StartsWithCurlyQuote(s string) bool { return strings.IndexFunc(s, IsCurlyQuote) == 0 }

// IsInvisible reports whether c is a zero-width space, a word joiner or a stray byte-order mark.
func IsInvisible(c rune) bool { return c == '\u200B' || c == '\u2060' || c == '\uFEFF' }

// IsBlank takes in no-break spaces, because whoever pasted one saw a space.
func IsBlank(c rune) bool { return unicode.IsSpace(c) || IsInvisible(c) }
