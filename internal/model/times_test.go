package model

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParseTime(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Fatal(err)
	}
	read := func(s string) time.Time {
		v, _ := time.ParseInLocation(time.DateTime, s, oslo)
		return v
	}
	// The clocks go forward on 28 March 2027, and back on 31 October.
	for _, tt := range []struct{ now, after, text, want string }{
		{"2027-01-05 09:00:00", "", "10:00", "2027-01-05T10:00:00+01:00"},
		{"2027-01-31 10:00:00", "", "10:00", "2027-02-01T10:00:00+01:00"},
		{"2027-01-05 03:00:00", "2027-01-05 22:00:00", "6:00", "2027-01-06T06:00:00+01:00"},
		{"2027-01-05 09:00:00", "", " 2027-7-5 10:00:30 ", "2027-07-05T10:00:30+02:00"},
		{"2027-01-05 09:00:00", "", "2027-07-05t10:00", "2027-07-05T10:00:00+02:00"},
		{"2027-01-05 09:00:00", "", "2027-07-05 10:00:00-04:00", "2027-07-05T10:00:00-04:00"},
		{"2027-01-05 09:00:00", "", "2027-07-05T10:00Z", "2027-07-05T10:00:00Z"},
		{"2027-01-05 09:00:00.2", "", "+90m", "2027-01-05T10:30:01+01:00"},
		{"2027-03-27 12:00:00", "", "10:00", "2027-03-28T10:00:00+02:00"},
		{"2027-03-28 12:00:00", "", "02:30", "2027-03-29T02:30:00+02:00"},
		{"2027-03-27 12:00:00", "", "02:30", "skip 2027-03-28 02:30:00"},
		{"2027-10-31 01:00:00", "", "02:30", "show 2027-10-31 02:30:00 twice"},
		{"2027-01-05 09:00:00", "", "25:00", "there is no time 25:00:00"},
		{"2027-01-05 09:00:00", "", "2027-02-30 10:00", "has no day 30"},
		{"2027-01-05 09:00:00", "", "+90", "want a duration"},
		{"2027-01-05 09:00:00", "", "2027-01-06", "want a time such as"},
	} {
		parsed, err := ParseTime(tt.text, read(tt.now), read(tt.after))
		got := parsed.Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("%q at %s: got %s, want %s", tt.text, tt.now, got, tt.want)
		}
	}
}
