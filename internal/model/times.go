package model

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

var (
	errTime  = errors.New("want a time such as 10:00, '2027-01-05 10:00', 2027-01-05T10:00:00Z or +90m")
	timeForm = regexp.MustCompile(`^(?:(\d{4})-(\d\d?)-(\d\d?)(?:T| +))?(\d\d?):(\d\d)(?::(\d\d))?$`)
)

// ParseTime reads a time as flags state it, by the clocks of now's zone. A time of day alone is the
// first such time that is later than both now and after.
func ParseTime(s string, now, after time.Time) (time.Time, error) {
	s = strings.ToUpper(strings.TrimSpace(s))
	if offset, ok := strings.CutPrefix(s, "+"); ok {
		d, err := ParseDuration(offset)
		return now.Add(d + time.Second - 1).Truncate(time.Second), err
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, strings.Replace(s, " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	m := timeForm.FindStringSubmatch(s)
	if m == nil {
		return time.Time{}, errTime
	}
	n := func(i int) int { return int(number(m[i])) }
	if m[1] != "" {
		return WallClock(n(1), time.Month(n(2)), n(3), n(4), n(5), n(6), now.Location())
	}
	if after.After(now) {
		now = after.In(now.Location())
	}
	return NextClock(now, n(4), n(5), n(6))
}

// NextClock returns when the clocks of now's zone next show a time of day, with the errors of [WallClock].
func NextClock(now time.Time, hour, minute, second int) (time.Time, error) {
	year, month, day := now.Date()
	t, err := WallClock(year, month, day, hour, minute, second, now.Location())
	last := t
	if err != nil { // today's doubt is over once both readings of it are
		last = time.Date(year, month, day, hour, minute, second, 0, now.Location()).Add(time.Hour)
	}
	if last.After(now) {
		return t, err
	}
	year, month, day = time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC).Date()
	return WallClock(year, month, day, hour, minute, second, now.Location())
}
