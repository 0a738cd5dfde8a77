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
