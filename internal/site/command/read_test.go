package command

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestLimit(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90":          90 * time.Second,
		"1:30.5":      90 * time.Second,
		"36:00:00":    36 * time.Hour,
		"1::":         time.Hour,
		"2:00:00:01":  48*time.Hour + time.Second,
		"9999999:0:0": model.MaxDuration,
		"INFINITY":    0,
		"-5":          0,
		"1:1:1:1:1":   0,
		"":            0,
	} {
		if got := Limit(text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
