package calendar_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/model"
)

func hour(h int) time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(h) * time.Hour)
}

func terms(cores, hours, earliest, latest int) model.Terms {
	return model.Terms{Cores: cores, Length: time.Duration(hours) * time.Hour, Window: model.Window{Earliest: hour(earliest), Latest: hour(latest)}}
}

// least counts the cores that are free throughout so many hours, from the bookings alone.
func least(cores int, bookings []calendar.Booking, from time.Time, length time.Duration) int {
	fewest := cores
	for at := from; at.Before(from.Add(length)); at = at.Add(time.Hour) {
		free := cores
		for _, b := range bookings {
			if !b.Start.After(at) && b.End().After(at) {
				free -= b.Cores
			}
		}
		fewest = min(fewest, free)
	}
	return fewest
}

// place tries every hour of the window.
func place(cores int, bookings []calendar.Booking, t model.Terms, how calendar.Placement) (start time.Time, ok bool) {
	most := t.Cores - 1
	for at := t.Window.Earliest; !at.After(t.Window.Latest); at = at.Add(time.Hour) {
		if free := least(cores, bookings, at, t.Length); free > most && (!ok || how == calendar.Roomiest) {
			start, most, ok = at, free, true
		}
	}
	return start, ok
}

// check compares a calendar with the bookings that it should have.
func check(t *testing.T, step int, c *calendar.Calendar, want map[int64]calendar.Booking) {
	t.Helper()
	got, published := c.Bookings(), c.Capacity()
	if len(got) != len(want) {
		t.Fatalf("step %d: has %v, want %v", step, got, want)
	}
	for _, b := range got {
		if b != want[b.ID] || b.Start.Before(b.Window.Earliest) || b.Start.After(b.Window.Latest) {
			t.Fatalf("step %d: has %v; want %v, inside its window", step, b, want[b.ID])
		}
	}
	for h := range 32 {
		if free := least(published.Cores, got, hour(h), time.Hour); free < 0 || free != published.Least(hour(h), time.Hour) {
			t.Fatalf("step %d: %d cores are free in hour %d, and it publishes %v", step, free, h, published)
		}
	}
}

func TestNeverOverbookedAndNeverOutsideAWindow(t *testing.T) {
	const cores = 8
	repacked := 0
	history := rapid.Custom(func(r *rapid.T) bool {
		c, want := calendar.New(cores), map[int64]calendar.Booking{}
		for step := range 60 {
			id, from := rapid.Int64Range(0, 24).Draw(r, "id"), rapid.IntRange(0, 15).Draw(r, "from")
			asked := terms(rapid.IntRange(1, cores+1).Draw(r, "cores"), rapid.IntRange(1, 6).Draw(r, "hours"), from, from+rapid.IntRange(0, 10).Draw(r, "slack"))
			how := calendar.Placement(rapid.IntRange(0, 1).Draw(r, "placement"))
			others := slices.DeleteFunc(c.Bookings(), func(b calendar.Booking) bool { return b.ID == id })
			best, fits := place(cores, others, asked, how)
			switch rapid.SampledFrom([]string{"repack", "book", "move", "remove"}).Draw(r, "action") {
			case "book":
				if start, ok := c.Book(id, asked, how); ok != fits || !start.Equal(best) {
					t.Fatalf("step %d: %v is booked at %v, %v; want %v, %v", step, asked, start, ok, best, fits)
				} else if ok {
					want[id] = calendar.Booking{ID: id, Terms: asked, Start: start}
				}
			case "repack":
				start, moved, ok := c.Repack(id, asked, how)
				if fits && !start.Equal(best) || (len(moved) > 0) != (ok && !fits) {
					t.Fatalf("step %d: %v is repacked at %v, moving %v; unmoved it gets %v, %v", step, asked, start, moved, best, fits)
				}
				if ok {
					want[id] = calendar.Booking{ID: id, Terms: asked, Start: start}
				}
				for _, b := range moved {
					want[b.ID] = calendar.Booking{ID: b.ID, Terms: want[b.ID].Terms, Start: b.Start}
					repacked++
				}
			case "move":
				b, may := want[id]
				b.Start = hour(from)
				may = may && !b.Start.Before(b.Window.Earliest) && !b.Start.After(b.Window.Latest) && least(cores, others, b.Start, b.Length) >= b.Cores
				if c.Move(id, b.Start) != may {
					t.Fatalf("step %d: moving to %v: want %v", step, b, may)
				} else if may {
					want[id] = b
				}
			case "remove":
				c.Remove(id)
				delete(want, id)
			}
			check(t, step, c, want)
		}
		return true
	})
	for seed := range 300 {
		history.Example(seed)
	}
	if repacked < 100 {
		t.Errorf("only %d bookings were moved by a repack", repacked)
	}
}

func TestRepackAcceptsWhatBookRefuses(t *testing.T) {
	c := calendar.New(4)
	c.Book(1, terms(4, 2, 0, 5), calendar.Earliest)
	if _, ok := c.Book(2, terms(3, 3, 1, 1), calendar.Earliest); ok {
		t.Fatal("booked over another")
	}
	start, moved, ok := c.Repack(2, terms(3, 3, 1, 1), calendar.Earliest)
	if !ok || !start.Equal(hour(1)) || len(moved) != 1 || moved[0].ID != 1 || !moved[0].Start.Equal(hour(4)) {
		t.Errorf("got %v, %v, %v; want hour 1, and the first moved to hour 4", start, moved, ok)
	}
}

func TestImpossibleTermsChangeNothing(t *testing.T) {
	c := calendar.New(4)
	c.Book(1, terms(2, 2, 0, 5), calendar.Earliest)
	bookings, free := c.Bookings(), c.Capacity()
	for _, bad := range []model.Terms{terms(0, 1, 0, 0), terms(-1, 1, 0, 0), terms(5, 1, 0, 9), terms(1, 0, 0, 0), terms(1, -1, 0, 0), terms(1, 1, 3, 2), {}} {
		if _, _, ok := c.Repack(1, bad, calendar.Roomiest); ok || !reflect.DeepEqual(c.Bookings(), bookings) || !reflect.DeepEqual(c.Capacity(), free) {
			t.Errorf("%v: accepted is %v, and it leaves %v", bad, ok, c.Bookings())
		}
	}
}

func TestAnOverbookedCalendarBooksAroundTheTrouble(t *testing.T) {
	c := calendar.New(2)
	c.Put(calendar.Booking{ID: 1, Terms: terms(4, 2, 0, 9), Start: hour(0)})
	c.Put(calendar.Booking{ID: 2, Terms: terms(1, 1, 1, 1), Start: hour(1)})
	c.Put(calendar.Booking{ID: 3})
	if free := c.Least(hour(0), 3*time.Hour); free != -3 {
		t.Errorf("%d cores are free, want -3", free)
	}
	if _, _, ok := c.Repack(4, terms(1, 1, 0, 1), calendar.Earliest); ok {
		t.Error("booked into the overbooked hours")
	}
	long := terms(2, 0, 0, 5)
	long.Length = model.MaxDuration
	if start, ok := c.Book(4, long, calendar.Roomiest); !ok || !start.Equal(hour(2)) {
		t.Errorf("got %v, %v; want hour 2", start, ok)
	}
	for _, b := range c.Bookings() {
		c.Remove(b.ID)
	}
	if got := c.Capacity(); !reflect.DeepEqual(got, calendar.New(2).Capacity()) {
		t.Errorf("emptied, it publishes %v", got)
	}
}

// BenchmarkBook books into, and takes out of, a calendar of 10,000 whose starts and ends all differ.
func BenchmarkBook(b *testing.B) {
	const n, hours = 10_000, 5000
	r := rand.New(rand.NewPCG(1, 1))
	draw := func(cores, slack int) model.Terms {
		from := r.IntN(max(hours-slack, 1))
		t := terms(cores, 1+r.IntN(6), from, from+slack)
		t.Length, t.Window = t.Length+time.Duration(r.IntN(3600))*time.Second, t.Window.Shift(time.Duration(r.Int64N(int64(time.Hour))))
		return t
	}
	c := calendar.New(64)
	for id := int64(0); id < n; {
		if _, ok := c.Book(id, draw(1+r.IntN(12), 8), calendar.Earliest); ok {
			id++
		}
	}
	for _, bench := range []struct {
		name         string
		cores, slack int
		place        calendar.Placement
		repack       bool
	}{
		{"earliest", 4, 8, calendar.Earliest, false},
		{"roomiest", 4, 8, calendar.Roomiest, false},
		{"earliest-wide", 64, hours - 20, calendar.Earliest, false},
		{"roomiest-wide", 4, hours, calendar.Roomiest, false},
		{"repack", 48, 8, calendar.Earliest, true},
		{"repack-wide", 64, hours - 20, calendar.Earliest, true},
	} {
		b.Run(bench.name, func(b *testing.B) {
			for b.Loop() {
				if t := draw(bench.cores, bench.slack); bench.repack {
					c.Repack(n, t, bench.place)
				} else {
					c.Book(n, t, bench.place)
				}
				c.Remove(n)
			}
		})
	}
}
