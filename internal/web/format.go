package web

import (
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

var functions = template.FuncMap{
	"count":   func(n int) string { return humanize.Comma(int64(n)) },
	"several": model.Count,
	"percent": model.Percent,
	"span":    span,
	"hours":   hours,
	"plain":   plain,
	"where":   model.Where,
	"command": command,
	"share":   func(part, whole int) string { return position(float64(part) / float64(max(whole, 1))) },
	"minus":   func(a, b int) int { return a - b },
}

// span writes so many seconds with no more than two units.
func span(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d >= model.Day:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	default:
		d = d.Round(time.Second)
	}
	return model.FormatDuration(d)
}

func hours(h float64) string {
	if h > 0 && h < 0.005 {
		return "<0.01"
	}
	return humanize.FormatFloat("#,###.##", h)
}

// position writes a share as a length of SVG.
func position(share float64) string {
	return strconv.FormatFloat(100*min(max(share, 0), 1), 'f', 2, 64) + "%"
}

var escapeSequence = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]")

// plain drops what would colour a terminal, and shows other control characters by their signs.
func plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || r == '\r':
			return r
		case r < ' ':
			return 0x2400 + r
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, escapeSequence.ReplaceAllString(s, ""))
}

var plainWord = regexp.MustCompile(`^[\w./=:,+@%-]+$`)

func command(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		if words[i] = word; !plainWord.MatchString(word) {
			words[i] = platform.Quote(word)
		}
	}
	return plain(strings.Join(words, " "))
}

// Clock writes a time in the browser's zone, with no more of the date than is needed.
func (v *visit) Clock(t time.Time) string {
	switch t = t.In(v.Zone); {
	case t.Year() != v.Now.Year():
		return t.Format("2 Jan 2006 15:04")
	case t.YearDay() != v.Now.YearDay():
		return t.Format("2 Jan 15:04")
	}
	return t.Format(time.TimeOnly)
}

// Between writes how long something took, or has taken so far.
func (v *visit) Between(from time.Time, to *time.Time) string {
	if to == nil {
		to = &v.Now
	}
	return span(max(to.Sub(from).Seconds(), 0))
}

// Path returns the path of the page, with its query.
func (v *visit) Path() string { return v.r.URL.RequestURI() }

// Field returns what was typed in a form.
func (v *visit) Field(name string) string { return strings.TrimSpace(v.r.FormValue(name)) }
