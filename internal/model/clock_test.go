package model

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestWallClockGuessesNothing(t *testing.T) {
	for _, c := range []struct {
		zone string
		at   [6]int
		want string
	}{
		{"Europe/Berlin", [6]int{2027, 1, 5, 10, 0, 0}, "2027-01-05T10:00:00+01:00"},
		{"Europe/Berlin", [6]int{2027, 3, 28, 3, 0, 0}, "2027-03-28T03:00:00+02:00"},
		{"Europe/Berlin", [6]int{2027, 10, 31, 3, 0, 0}, "2027-10-31T03:00:00+01:00"},
		{"Europe/Berlin", [6]int{2027, 3, 28, 2, 30, 0}, "skip 2027-03-28 02:30:00 as they go forward: choose another time, such as 2027-03-28 03:30:00"},
		{"Europe/Berlin", [6]int{2027, 10, 31, 2, 30, 0}, "say which, with 2027-10-31T02:30:00+02:00 or 2027-10-31T02:30:00+01:00"},
		{"America/New_York", [6]int{2027, 11, 7, 1, 0, 0}, "2027-11-07T01:00:00-04:00 or 2027-11-07T01:00:00-05:00"},
		{"Australia/Lord_Howe", [6]int{2027, 10, 3, 2, 15, 0}, "such as 2027-10-03 02:45:00"},
		{"Pacific/Apia", [6]int{2011, 12, 30, 12, 0, 0}, "such as 2011-12-31 12:00:00"},
		{"UTC", [6]int{2028, 2, 29, 23, 59, 59}, "2028-02-29T23:59:59Z"},
		{"UTC", [6]int{2027, 2, 29, 0, 0, 0}, "February 2027 has no day 29: want 1 to 28"},
		{"UTC", [6]int{2027, 13, 1, 0, 0, 0}, "no month 13: want 1 to 12"},
		{"UTC", [6]int{27, 1, 1, 0, 0, 0}, "want all four of its digits"},
		{"UTC", [6]int{2027, 1, 1, 24, 0, 0}, "no time 24:00:00: want 00:00:00 to 23:59:59"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, err := WallClock(c.at[0], time.Month(c.at[1]), c.at[2], c.at[3], c.at[4], c.at[5], zone)
		if invalid, ok := errors.AsType[*InvalidError](err); ok {
			if !strings.HasSuffix(invalid.Msg, c.want) || !strings.Contains(c.want, " ") {
				t.Errorf("%v in %s: %v, want %s", c.at, c.zone, err, c.want)
			}
		} else if got := at.Format(time.RFC3339); err != nil || got != c.want {
			t.Errorf("%v in %s: %s, %v, want %s", c.at, c.zone, got, err, c.want)
		}
	}
}
