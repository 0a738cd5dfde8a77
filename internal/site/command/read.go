package command

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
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

// The bounds of what is read, which keep sums and products from overflowing.
const (
	maxCount = 1 << 40 // PBS numbers its jobs up to 10¹²
	maxBytes = 1 << 50
)

// Count reads a whole number. Anything else, or one below zero, is 0.
func Count(text string) int {
	n, _ := strconv.Atoi(text)
	return min(max(n, 0), maxCount)
}

// Amount reads a decimal number. Anything else is 0, and so is infinity, by which a scheduler means no limit.
func Amount(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return 0
	}
	return min(max(n, -maxBytes), maxBytes)
}

// Bytes reads an amount of memory, in units of so many bytes.
func Bytes(text string, unit float64) int64 {
	return int64(min(max(Amount(text)*unit, 0), maxBytes))
}

// Limit reads a time limit as [[[days:]hours:]minutes:]seconds. No limit is 0.
func Limit(text string) time.Duration {
	units, fields := []float64{24 * 60 * 60, 60 * 60, 60, 1}, strings.Split(text, ":")
	if len(fields) > len(units) {
		return 0
	}
	var seconds float64
	for i, unit := range units[len(units)-len(fields):] {
		seconds += max(Amount(fields[i]), 0) * unit
	}
	return time.Duration(min(seconds, model.MaxDuration.Seconds())) * time.Second
}
