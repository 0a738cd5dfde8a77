package sbatch

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

// ErrDate is returned for text that is none of the forms that [ParseDate] knows.
var ErrDate = errors.New("not a date or a time")

var (
	nowForm  = regexp.MustCompile(`^now(?:\+(\d{1,8})(?:(second|minute|hour|day|week)s?)?)?$`)
	dateForm = regexp.MustCompile(`^(?:(today|tomorrow)|(\d{4})-(\d\d)-(\d\d)|(\d\d)[/.]?(\d\d)(?:[/.]?(\d\d))?)?[t -]?` +
		`(?:(\d\d?):(\d\d)(?::(\d\d))? ?(am|pm)?)?$`)

	nowUnits   = map[string]time.Duration{"": time.Second, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": model.Day, "week": 7 * model.Day}
	namedTimes = strings.NewReplacer("midnight", "00:00", "elevenses", "11:00", "noon", "12:00", "fika", "15:00", "teatime", "16:00")
)

// ParseDate reads the value of --begin or --deadline by the clocks of now's zone. Besides [ErrDate], it
// returns the errors of [model.WallClock].
func ParseDate(s string, now time.Time) (time.Time, error) {
	s = namedTimes.Replace(strings.ToLower(strings.TrimSpace(s)))
	if m := nowForm.FindStringSubmatch(s); m != nil {
		count, _ := strconv.Atoi(m[1])
		if unit := nowUnits[m[2]]; time.Duration(count) <= model.MaxDuration/unit {
			return now.Add(time.Duration(count) * unit).Truncate(time.Second), nil
		}
	}
	m := dateForm.FindStringSubmatch(s)
	if m == nil || m[1]+m[2]+m[5]+m[8] == "" {
		return time.Time{}, ErrDate
	}
	n := func(i int) int {
		n, _ := strconv.Atoi(m[i]) // 0 for what is left out
		return n
	}
	hour := n(8)
	if m[11] != "" {
		if hour %= 12; m[11] == "pm" {
			hour += 12
		}
	}

	year, month, day := now.Date()
	switch {
	case m[1] == "today":
	case m[1] == "tomorrow":
		year, month, day = time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC).Date()
	case m[2] != "":
		year, month, day = n(2), time.Month(n(3)), n(4)
	case m[7] != "":
		year, month, day = 2000+n(7), time.Month(n(5)), n(6)
	case m[5] != "":
		if month, day = time.Month(n(5)), n(6); time.Date(year, month, day, hour, n(9), n(10), 0, now.Location()).Before(now) {
			year++
		}
	default:
		return model.NextClock(now, hour, n(9), n(10))
	}
	return model.WallClock(year, month, day, hour, n(9), n(10), now.Location())
}
