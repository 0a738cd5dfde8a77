package command

import (
	"time"
)

// Epoch returns the time that a scheduler gives in seconds since 1970. Its 0 is no time.
func Epoch(seconds int64) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// Since returns how long before now a time was, or 0 if it is not known.
func Since(now, t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return max(now.Sub(t), 0)
}

// OnOurClock moves a time from the clock of a site that is so far ahead to the broker's. Zero stays zero. It goes by
// whole seconds, as schedulers do, so that the time does not change with every measurement.
func OnOurClock(t time.Time, skew time.Duration) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-skew.Round(time.Second))
}
