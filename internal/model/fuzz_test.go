package model

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// readsBack checks that a value that parse takes from s is read from what format makes of it.
func readsBack[T comparable](t *testing.T, s string, parse func(string) (T, error), format func(T) string) {
	t.Helper()
	if v, err := parse(s); err == nil {
		if again, err := parse(format(v)); again != v || err != nil {
			t.Errorf("%q is %v, and reads back from %q as %v: %v", s, v, format(v), again, err)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1d2h3.5m", "1-12:00", "01:30:00", "1.5GiB", "2.4GHz", "12.50", "95%", "j17", "s1", "q5", "a2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		readsBack(t, s, func(s string) (time.Duration, error) {
			d, err := ParseDuration(s)
			return d.Round(time.Second), err
		}, FormatDuration)
		readsBack(t, s, ParseSize, func(n int64) string { return fmt.Sprint(n, "B") })
		readsBack(t, s, ParseChance, func(p float64) string { return fmt.Sprint(p) })
		readsBack(t, s, ParseAmount, Amount.String)
		readsBack(t, s, ParsePenalty, Penalty.String)
		readsBack(t, s, ParseJobID, JobID.String)
		readsBack(t, s, ParseSlotID, SlotID.String)
		readsBack(t, s, ParseQuoteID, QuoteID.String)
		readsBack(t, s, ParseAgreementID, AgreementID.String)
		if n, ok := ParseQuantity(s); ok && !(n >= -1e21 && n <= 1e21) {
			t.Errorf("a quantity of %v", n)
		}
	})
}

func FuzzParseTime(f *testing.F) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	now := time.Date(2027, 3, 27, 12, 0, 0, 0, zone) // the clocks go forward that night
	for _, seed := range []string{"10:00", "2:30", "2027-10-31 02:30:00", "2027-01-05T10:00+01:00", "+90m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		at, err := ParseTime(s, now, time.Time{})
		if err != nil {
			return
		}
		if _, err := at.MarshalJSON(); err != nil {
			t.Fatalf("%v can't be sent to the broker: %v", at, err)
		}
		if again, err := ParseTime(at.Format(time.RFC3339Nano), now, time.Time{}); err != nil || again.Sub(at).Abs() >= time.Minute { // old offsets have seconds
			t.Errorf("%v reads back as %v: %v", at, again, err)
		}
	})
}

func FuzzTasks(f *testing.F) {
	seed, _ := Tasks{{0, 3}, {5, 6}, {1000, MaxTasks}}.MarshalText()
	f.Add(seed)
	f.Add([]byte("AIDC1y8AgMLXLw")) // two spans of MaxTasks in a row
	f.Fuzz(func(t *testing.T, text []byte) {
		var tasks, again Tasks
		if tasks.UnmarshalText(text) != nil {
			return
		}
		end := -1
		for _, s := range tasks {
			if s.From <= end || s.To <= s.From || s.To > MaxTasks {
				t.Fatalf("%v is no set of an array's tasks", tasks)
			}
			end = s.To
		}
		text, _ = tasks.MarshalText()
		if err := again.UnmarshalText(text); err != nil || !slices.Equal(again, tasks) {
			t.Errorf("%v reads back as %v: %v", tasks, again, err)
		}
	})
}
