package sbatch

import (
	"fmt"
	"strings"
	"unicode"
)

// pasted names the first character in s that a web page or a word processor put in place of a
// plain one, as the end of a sentence about s. It returns "" if there is none.
func pasted(s string) string {
	for _, c := range s {
		var what, remedy string
		switch {
		case c <= unicode.MaxASCII:
			continue
		case isCurlyQuote(c):
			what, remedy = "a curly quote", `retype it as " or '`
		case unicode.Is(unicode.Pd, c) || c == '−':
			what, remedy = "a typographic dash", "retype it as - or --"
		case isInvisible(c):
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

func isCurlyQuote(c rune) bool { return strings.ContainsRune("“”„‘’", c) }

// isApostrophe reports whether c, coming after before, is part of a word such as "Ann’s".
func isApostrophe(c rune, before string) bool {
	return c == '’' && before != "" && !strings.HasSuffix(before, "=")
}

// isInvisible reports whether c is a zero-width space, a word joiner or a stray byte-order mark.
func isInvisible(c rune) bool { return c == '\u200B' || c == '\u2060' || c == '\uFEFF' }
