package sbatch

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestParseTime(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"30":        30 * time.Minute,
		"10:01":     10*time.Minute + time.Second,
		"1:90":      150 * time.Second,
		"72:00:00":  3 * model.Day,
		"1-":        model.Day,
		"1-12":      36 * time.Hour,
		"0-00:30":   30 * time.Minute,
		"1-2:3:4":   26*time.Hour + 3*time.Minute + 4*time.Second,
		"0":         model.Unlimited,
		"0:0:0":     model.Unlimited,
		"-1":        model.Unlimited,
		"infinite":  model.Unlimited,
		"UNLIMITED": model.Unlimited,
	} {
		if got, err := ParseTime(s); got != want || err != nil {
			t.Errorf("ParseTime(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{"", "2h", "1.5", "1:", ":30", "1:2:3:4", "1:2-3", "-2", "3650-1", "99999999999999999999"} {
		if got, err := ParseTime(s); err == nil {
			t.Errorf("ParseTime(%q) = %v, want an error", s, got)
		}
	}
}

func TestFormatTime(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0:                       "00:01:00",
		time.Minute:             "00:01:00",
		61 * time.Second:        "00:02:00",
		model.Day - time.Second: "1-00:00:00",
		36*time.Hour + 1:        "1-12:01:00",
		model.Unlimited:         "UNLIMITED",
	} {
		if got := FormatTime(d); got != want {
			t.Errorf("FormatTime(%v) = %q, want %q", d, got, want)
		}
	}
}
