package batch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/text"
)

var hereDocument = regexp.MustCompile(`(?:^|[^<])<<-?\s*["'\\]?([A-Za-z_][\w-]*)`)

// A Line is one line of the user's file, without its end.
type Line struct {
	Text   string // in UTF-8, since what is read from it travels in JSON
	Number int
	whole  string // with its end, in the bytes that the shell gets
}

// Lines cuts decoded text into lines.
func Lines(source string) []Line {
	var lines []Line
	for s := range strings.Lines(source) {
		lines = append(lines, Line{text.UTF8(strings.TrimRight(s, "\r\n")), len(lines) + 1, s})
	}
	return lines
}

// Join returns the text that the lines were cut from.
func Join(lines []Line) string {
	var b strings.Builder
	for _, l := range lines {
		b.WriteString(l.whole)
	}
	return b.String()
}

// Split returns the lines before the first command, and those from there on.
func Split(lines []Line) (header, commands []Line) {
	i := slices.IndexFunc(lines, func(l Line) bool {
		trimmed := strings.TrimFunc(l.Text, text.IsBlank)
		return trimmed != "" && trimmed[0] != '#'
	})
	if i < 0 {
		return lines, nil
	}
	return lines[:i], lines[i:]
}

// WithoutHereDocuments returns the lines that are the script's own, and not input to a command.
func WithoutHereDocuments(body []Line) []Line {
	var own []Line
	end := ""
	for _, l := range body {
		trimmed := strings.TrimSpace(l.Text)
		if end != "" {
			if trimmed == end {
				end = ""
			}
			continue
		}
		own = append(own, l)
		// In a comment or in arithmetic, << starts nothing.
		if strings.Contains(trimmed, "<<") && trimmed[0] != '#' && !strings.Contains(trimmed, "((") {
			if m := hereDocument.FindStringSubmatch(trimmed); m != nil {
				end = m[1]
			}
		}
	}
	return own
}
