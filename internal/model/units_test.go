package model

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "2d": 2 * Day, "1.5D": 36 * time.Hour, "250ms": 250 * time.Millisecond,
		"01:30:00": 90 * time.Minute, "1-12:00": 36 * time.Hour, "2-3": 51 * time.Hour, "0s": 0,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "90", "10:00", "-1h", "2 hours", "1e3s", "9999999d", "99999999999999999999h"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v, want an error", text, got)
		}
	}
}

func TestAFormattedDurationReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, int64(MaxDuration/time.Second)).Draw(t, "seconds")) * time.Second
		if got, err := ParseDuration(FormatDuration(want)); got != want || err != nil {
			t.Fatalf("%s reads as %v, %v", FormatDuration(want), got, err)
		}
	})
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]string{"4G": "4G", "4GiB": "4G", "500m": "500M", "1.5 GB": "1.5G", "2048K": "2M", "17b": "17B"} {
		if got, err := ParseSize(text); FormatSize(got) != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "4", "G", "-1G", "4X", "2P"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d, want an error", text, got)
		}
	}
}
