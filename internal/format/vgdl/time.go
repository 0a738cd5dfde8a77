package vgdl

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

const timeExample = "<12/31/2030@10:00, 1:30:00> or <2030-12-31 10:00, 90m>"

var (
	clauseForm = regexp.MustCompile(`^[^<>{}]*>`)
	startForm  = regexp.MustCompile(`(?i)^(?:(\d\d?)/(\d\d?)/(\d{1,4})|(\d{4})-(\d\d?)-(\d\d?))(?:\s*@\s*|T|\s+)` +
		`(\d\d?):(\d\d?)(?::(\d\d?))?\s*(Z|[+-]\d\d:\d\d)?$`)
)

// time reads a time clause as text, since its dates and durations are not made of tokens.
func (p *parser) time() *Time {
	t := &Time{Pos: p.tok.Pos}
	start, duration, found := strings.Cut(strings.TrimSuffix(p.take(clauseForm), ">"), ",")
	if !found {
		p.failf(t.Pos, `want a start, a comma and a duration between "<" and ">", as in %s`, timeExample)
		return t
	}
	start, duration = strings.TrimSpace(start), strings.TrimSpace(duration)
	var err error
	if t.Start, err = parseStart(start, p.zone); err != nil {
		p.failf(t.Pos, "the start %q: %v", start, err)
	}
	if t.Duration, err = model.ParseDuration(duration); err != nil {
		p.failf(t.Pos, "the duration %q: %v", duration, err)
	} else if t.Duration < time.Second {
		p.failf(t.Pos, "the duration %q is too short: want a second or more", duration)
	}
	p.next()
	return t
}

func parseStart(s string, zone *time.Location) (time.Time, error) {
	m := startForm.FindStringSubmatch(s)
	if m == nil {
		return time.Time{}, errors.New("want a date and a time on the 24-hour clock, as in " + timeExample)
	}
	n := func(i int) int {
		n, _ := strconv.Atoi(m[i]) // 0 for what is left out
		return n
	}
	year, month, day := n(4), n(5), n(6)
	if m[1] != "" {
		if month, day, year = n(1), n(2), n(3); month > 12 && day <= 12 {
			return time.Time{}, fmt.Errorf("the month comes first: write %d/%d/%d, or %[3]d-%02[1]d-%02[2]d", day, month, year)
		}
	}
	if m[10] != "" {
		offset, err := time.Parse("Z07:00", strings.ToUpper(m[10]))
		if err != nil {
			return time.Time{}, fmt.Errorf("%s is no offset from UTC: want one such as +01:00 or Z", m[10])
		}
		_, seconds := offset.Zone()
		zone = time.FixedZone("", seconds)
	}
	return model.WallClock(year, time.Month(month), day, n(7), n(8), n(9), zone)
}
