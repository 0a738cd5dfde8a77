package model

import (
	"slices"
	"time"
)

// WallClock returns the instant at which the clocks of a zone show a date and a time. Unlike
// time.Date it guesses nothing: a date that no calendar has, and a time that the clocks skip or show
// twice, are an *InvalidError.
func WallClock(year int, month time.Month, day, hour, minute, second int, zone *time.Location) (time.Time, error) {
	shown := time.Date(year, month, day, hour, minute, second, 0, time.UTC)
	switch last := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day(); {
	case year < 1000 || year > 9999:
		return time.Time{}, Invalidf("there is no year %d here: want all four of its digits", year)
	case month < time.January || month > time.December:
		return time.Time{}, Invalidf("there is no month %d: want 1 to 12", month)
	case day < 1 || day > last:
		return time.Time{}, Invalidf("%s %d has no day %d: want 1 to %d", month, year, day, last)
	case hour != shown.Hour() || minute != shown.Minute() || second != shown.Second():
		return time.Time{}, Invalidf("there is no time %02d:%02d:%02d: want 00:00:00 to 23:59:59", hour, minute, second)
	}

	// The instant is within a day of the same reading in UTC, so it has one of these offsets.
	var readings, exact []time.Time
	for _, d := range []time.Duration{-Day, 0, Day} {
		_, offset := shown.Add(d).In(zone).Zone()
		t := shown.Add(-time.Duration(offset) * time.Second).In(zone)
		if slices.ContainsFunc(readings, t.Equal) {
			continue
		}
		readings = append(readings, t)
		if _, actual := t.Zone(); actual == offset {
			exact = append(exact, t)
		}
	}
	switch len(exact) {
	case 0:
		return time.Time{}, Invalidf("the clocks of %s skip %s as they go forward: choose another time, such as %s",
			zoneName(zone), shown.Format(time.DateTime), readings[0].Format(time.DateTime))
	case 1:
		return exact[0], nil
	}
	return time.Time{}, Invalidf("the clocks of %s show %s twice as they go back: say which, with %s or %s",
		zoneName(zone), shown.Format(time.DateTime), exact[0].Format(time.RFC3339), exact[1].Format(time.RFC3339))
}

func zoneName(zone *time.Location) string {
	if name := zone.String(); name != "Local" {
		return name
	}
	return "this machine"
}
