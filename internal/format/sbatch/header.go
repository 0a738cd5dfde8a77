package sbatch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// oldPrefix is how directives began before there was #SBATCH. sbatch still reads them.
	oldPrefix = regexp.MustCompile(`^#SLURM\s+-`)
	// nearMiss matches what was meant as a directive and is a comment to sbatch. "##SBATCH" and
	// "# SBATCH" are not among them: they are how people switch a directive off.
	nearMiss = regexp.MustCompile(`(?i)^#(!?SBATCH|SBTACH|SBACTH|SABTCH|SBACH|SBATH|SBATC|BATCH)[\s\p{Zs}]*(\p{Pd}|hetjob)`)
)

// A line is one line of the user's file, without its end.
type line struct {
	text   string
	number int
}

// A word is one argument of a directive, without its quotes.
type word struct {
	text string
	line int
}

func splitLines(source string) []line {
	var lines []line
	for s := range strings.Lines(source) {
		lines = append(lines, line{strings.TrimRight(s, "\r\n"), len(lines) + 1})
	}
	return lines
}

// header returns the words of the directives, with one list for each component of the job, and the
// lines from the first command on.
func (r *reader) header(lines []line) (parts [][]word, body []line, err error) {
	parts = [][]word{nil}
	for i, l := range lines {
		args, exact := strings.CutPrefix(l.text, "#SBATCH")
		switch trimmed := strings.TrimFunc(l.text, isBlank); {
		case exact:
		case oldPrefix.MatchString(l.text):
			r.noticef(l.number, "#SLURM is read as #SBATCH, but it is obsolete: write #SBATCH")
			args = strings.TrimPrefix(l.text, "#SLURM")
		case nearMiss.MatchString(trimmed):
			r.noticef(l.number, "this line is ignored, as sbatch ignores it: a directive starts with exactly #SBATCH, in the first column")
			continue
		case trimmed == "" || trimmed[0] == '#':
			continue
		default:
			return parts, lines[i:], nil
		}

		words, err := splitWords(args)
		if err != nil {
			return nil, nil, r.errorf(l.number, "%v", err)
		}
		end := slices.IndexFunc(words, func(w string) bool { return w == "" || isSeparator(w) })
		if end < 0 {
			end = len(words)
		}
		for _, w := range words[:end] {
			parts[len(parts)-1] = append(parts[len(parts)-1], word{w, l.number})
		}
		if end+1 < len(words) {
			r.noticef(l.number, "what follows %q on this line is ignored, as sbatch ignores it: give it a line of its own", words[end])
		}
		if end < len(words) && isSeparator(words[end]) {
			r.refusef(l.number, "%s: this version does not run heterogeneous jobs: ask for one kind of node, or submit the components as separate jobs", words[end])
			parts = append(parts, nil)
		}
	}
	return parts, nil, nil
}

// isSeparator reports whether w starts the next component of a heterogeneous job.
func isSeparator(w string) bool {
	return strings.EqualFold(w, "hetjob") || strings.EqualFold(w, "packjob")
}

// splitWords cuts a directive into words by sbatch's rules, which are not a shell's: a backslash
// works inside either kind of quote but does not protect a blank, and # starts a comment even in
// the middle of a word.
func splitWords(s string) ([]string, error) {
	var words []string
	for {
		s = strings.TrimLeftFunc(s, isBlank)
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
		case bare && isInvisible(c):
		case bare && (isBlank(c) || c == '#' && !escaped):
			return b.String(), s, nil
		case escaped:
			escaped = false
			b.WriteString(s[:size])
		case c == '\\':
			escaped = true
		case bare && (c == '"' || c == '\''):
			quote = c
		case !bare && c == quote:
			quote = 0
		case bare && isCurlyQuote(c) && !isApostrophe(c, b.String()):
			return "", "", fmt.Errorf("the directive %s", pasted(string(c)))
		default:
			b.WriteString(s[:size]) // not c, which would lose a byte that is not UTF-8
		}
		s = s[size:]
	}
	if quote != 0 {
		return "", "", fmt.Errorf("the quote %c is never closed: close it, or write \\%[1]c for the character itself", quote)
	}
	return b.String(), "", nil
}

// isBlank takes in no-break spaces, because whoever pasted one saw a space.
func isBlank(c rune) bool { return unicode.IsSpace(c) || isInvisible(c) }
