package sbatch

import (
	"errors"
	"testing"
	"time"
)

func TestParseDate(t *testing.T) {
	now := time.Date(2027, 6, 15, 13, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"now":                 "2027-06-15 13:00:00",
		"now+60":              "2027-06-15 13:01:00",
		"NOW+1hour":           "2027-06-15 14:00:00",
		"now+2weeks":          "2027-06-29 13:00:00",
		"16:00":               "2027-06-15 16:00:00",
		"4:30:15 PM":          "2027-06-15 16:30:15",
		"12:00am":             "2027-06-16 00:00:00",
		"noon":                "2027-06-16 12:00:00",
		"teatime":             "2027-06-15 16:00:00",
		"tomorrow":            "2027-06-16 00:00:00",
		"2027-07-01":          "2027-07-01 00:00:00",
		"2027-07-01T08:15:30": "2027-07-01 08:15:30",
		"070128":              "2028-07-01 00:00:00",
		"07/01-08:15":         "2027-07-01 08:15:00",
		"01.20":               "2028-01-20 00:00:00",
	} {
		if got, err := ParseDate(text, now); err != nil || got.Format(time.DateTime) != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-", "soon", "now+1fortnight", "now+99999999weeks"} {
		if got, err := ParseDate(text, now); !errors.Is(err, ErrDate) {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

// FuzzParseDate checks that a date that is taken reads back.
func FuzzParseDate(f *testing.F) {
	for _, seed := range []string{"now+90minutes", "tomorrow teatime", "2027-01-05T10:00:30", "12/31/27-4:00pm", "0105"} {
		f.Add(seed)
	}
	now := time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, s string) {
		if at, err := ParseDate(s, now); err == nil {
			if again, err := ParseDate(at.Format("2006-01-02T15:04:05"), now); err != nil || !again.Equal(at) {
				t.Errorf("%v reads back as %v: %v", at, again, err)
			}
		}
	})
}
