package sbatch

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

// timeForms are Slurm's ways to write a time, with the unit of each field.
var timeForms = []struct {
	form  *regexp.Regexp
	units []time.Duration
}{
	{regexp.MustCompile(`^(\d+)(?::(\d+))?$`), []time.Duration{time.Minute, time.Second}},
	{regexp.MustCompile(`^(\d+):(\d+):(\d+)$`), []time.Duration{time.Hour, time.Minute, time.Second}},
	{regexp.MustCompile(`^(\d+)-(?:(\d+)(?::(\d+)(?::(\d+))?)?)?$`), []time.Duration{model.Day, time.Hour, time.Minute, time.Second}},
}

// ParseTime reads a time limit in one of Slurm's forms: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
// INFINITE, UNLIMITED, -1 and any form of zero give model.Unlimited. The result is not rounded.
func ParseTime(s string) (time.Duration, error) {
	if s == "-1" || strings.EqualFold(s, "INFINITE") || strings.EqualFold(s, "UNLIMITED") {
		return model.Unlimited, nil
	}
	for _, t := range timeForms {
		m := t.form.FindStringSubmatch(s)
		if m == nil {
			continue
		}
		var d time.Duration
		for i, unit := range t.units {
			// A field that is left out reads as 0, and one that overflows as the largest number.
			n, _ := strconv.ParseInt(m[i+1], 10, 64)
			if n > int64((model.MaxDuration-d)/unit) {
				return 0, fmt.Errorf("want at most %s, or UNLIMITED", model.FormatDuration(model.MaxDuration))
			}
			d += time.Duration(n) * unit
		}
		if d == 0 {
			return model.Unlimited, nil
		}
		return d, nil
	}
	return 0, errors.New("want minutes, HH:MM:SS or D-HH:MM")
}

// FormatTime writes d for --time, rounded up to whole minutes: 00:30:00, 1-12:00:00, UNLIMITED.
// It writes at least one minute, because Slurm takes zero for no limit.
func FormatTime(d time.Duration) string {
	if d == model.Unlimited {
		return "UNLIMITED"
	}
	minutes := int64((max(d, 1)-1)/time.Minute) + 1
	clock := fmt.Sprintf("%02d:%02d:00", minutes/60%24, minutes%60)
	if days := minutes / (24 * 60); days > 0 {
		return fmt.Sprintf("%d-%s", days, clock)
	}
	return clock
}

// wholeMinutes rounds a time limit up, as sbatch does.
func wholeMinutes(d time.Duration) time.Duration {
	if d == model.Unlimited {
		return d
	}
	return model.CeilDiv(d, time.Minute) * time.Minute
}
