package machine

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// desk is a machine of four cores, whose clock a test moves.
type desk struct {
	*testing.T
	schedule
	last int
}

func newDesk(t *testing.T) *desk {
	t.Helper()
	return &desk{T: t, schedule: schedule{Size: 4, now: noon}}
}

func terms(cores int, length, earliest, latest time.Duration) *model.Terms {
	return &model.Terms{Cores: cores, Length: length, Window: model.Window{Earliest: noon.Add(earliest), Latest: noon.Add(latest)}}
}

func (d *desk) try(job Job) (*ticket, error) {
	d.last++
	job.Tag = strconv.Itoa(d.last)
	t, err := d.admit(job)
	if err == nil {
		t.Number = d.last
		d.advance()
	}
	return t, err
}

func (d *desk) submit(job Job) *ticket {
	d.Helper()
	t, err := d.try(job)
	if err != nil {
		d.Fatal(err)
	}
	return t
}

func (d *desk) rejects(terms *model.Terms, why string) {
	d.Helper()
	_, err := d.try(Job{Terms: terms})
	if f := model.AsFault(err); f == nil || f.Kind != model.FaultBusy || !strings.Contains(f.Msg, why) {
		d.Errorf("got %v, want a rejection with %q", err, why)
	}
}

// at moves the clock to so long after noon, by when some tickets have ended.
func (d *desk) at(since time.Duration, ended ...*ticket) {
	d.now = noon.Add(since)
	d.Tickets = slices.DeleteFunc(d.Tickets, func(t *ticket) bool { return slices.Contains(ended, t) })
	d.advance()
}

// runs fails the test unless just these tickets have started.
func (d *desk) runs(want ...*ticket) {
	d.Helper()
	for _, t := range d.Tickets {
		if t.Started != slices.Contains(want, t) {
			d.Fatalf("at %v, ticket %d is %+v", d.now.Sub(noon), t.Number, *t)
		}
	}
}

func TestASmallJobDoesNotOvertakeAWideOne(t *testing.T) {
	d := newDesk(t)
	first, wide, small := d.submit(Job{Cores: 2}), d.submit(Job{}), d.submit(Job{Cores: 1, Limit: time.Second})
	d.runs(first)
	d.at(time.Minute, first)
	d.runs(wide)
	d.at(2*time.Minute, wide)
	d.runs(small)
}

func TestATicketOutlivesAShrinkingOfTheSite(t *testing.T) {
	d := newDesk(t)
	d.runs(d.submit(Job{Cores: 64}))
}

func TestATicketJoinsTheLineWhenItBegins(t *testing.T) {
	d := newDesk(t)
	later, first := d.submit(Job{Cores: 4, Begin: noon.Add(time.Hour)}), d.submit(Job{Cores: 3})
	d.at(time.Hour)
	d.submit(Job{Cores: 1})
	d.runs(first)
	d.at(time.Hour, first)
	d.runs(later)
}

func TestARejectionSaysWhy(t *testing.T) {
	d := newDesk(t)
	d.submit(Job{Terms: terms(3, time.Hour, 2*time.Hour, 2*time.Hour)})
	d.rejects(terms(2, time.Hour, 90*time.Minute, 150*time.Minute), "no room for 2 cores for 1h by then; the first room is 30m later")
	d.rejects(terms(5, time.Hour, 0, time.Hour), "5 cores, and has 4")
	d.rejects(terms(1, 0, 0, time.Hour), "give --time")
	d.rejects(terms(1, time.Hour, -time.Hour, -time.Minute), "has passed")
	d.submit(Job{Cores: 1})
	d.rejects(terms(4, time.Hour, 900*time.Hour, 900*time.Hour), "no time limit hold 1 of its 4")
	if free := d.capacity(); free.Endless != 1 || free.Least(noon, 2*time.Hour) != 3 || free.Least(noon, 3*time.Hour) != 0 {
		t.Errorf("it publishes %+v", free)
	}
}

func TestAFixedBookingStartsJustAheadWhateverRuns(t *testing.T) {
	d := newDesk(t)
	job := d.submit(Job{Limit: time.Hour})
	booking := d.submit(Job{Terms: terms(4, time.Hour, time.Hour, time.Hour)})
	if booking.nap != napAhead {
		t.Errorf("an hour ahead, it looks again in %v", booking.nap)
	}
	d.at(time.Hour - lead - 1)
	d.runs(job)
	d.at(time.Hour - lead)
	if d.runs(job, booking); booking.given() != 4 {
		t.Errorf("it got %d cores", booking.given())
	}
}

func TestABookingWithSlackMovesUpOrWaitsALittle(t *testing.T) {
	d := newDesk(t)
	job := d.submit(Job{Limit: time.Hour})
	first, second := d.submit(Job{Terms: terms(4, time.Hour, 0, 5*time.Hour)}), d.submit(Job{Terms: terms(4, time.Hour, 0, 5*time.Hour)})
	d.runs(job)
	d.at(time.Minute, job)
	d.runs(first)
	d.at(2*time.Hour + patience - 1)
	d.runs(first)
	d.at(2*time.Hour + patience)
	if d.runs(first, second); second.Short != 4 || second.given() != 1 {
		t.Errorf("beside a job that is an hour overdue, it is %+v", second)
	}
}

func TestJobsBackfillAroundABooking(t *testing.T) {
	d := newDesk(t)
	booking := d.submit(Job{Terms: terms(4, time.Hour, 30*time.Minute, 30*time.Minute)})
	long, endless := d.submit(Job{Limit: time.Hour}), d.submit(Job{Cores: 1})
	for _, waiting := range []*ticket{long, endless} {
		if !strings.Contains(waiting.reason, "--time of 30m or less") {
			t.Errorf("the reason is %q", waiting.reason)
		}
	}
	short, other := d.submit(Job{Cores: 2, Limit: 30 * time.Minute}), d.submit(Job{Cores: 2, Limit: time.Minute})
	d.runs(short, other)
	d.at(30*time.Minute, short, other)
	d.runs(booking)
	d.at(time.Hour, booking)
	d.runs(long)
}

func TestNoJobDelaysOneThatABookingHoldsUp(t *testing.T) {
	d := newDesk(t)
	d.submit(Job{Terms: terms(1, time.Hour, 30*time.Minute, 30*time.Minute)})
	d.submit(Job{Limit: time.Hour})
	d.submit(Job{Cores: 1, Limit: 91 * time.Minute})
	d.runs(d.submit(Job{Cores: 1, Limit: 90 * time.Minute}))
}

func TestAShortageIsToldOnceItIsToBeExpected(t *testing.T) {
	d := newDesk(t)
	first, second := d.submit(Job{Terms: terms(2, time.Hour, 2*time.Hour, 2*time.Hour)}), d.submit(Job{Terms: terms(2, time.Hour, 2*time.Hour, 2*time.Hour)})
	lack := func(want ...int) {
		t.Helper()
		if e := d.listing().Entries; e[0].Short != want[0] || e[1].Short != want[1] {
			t.Errorf("at %v the listing is %+v, want them short of %v", d.now.Sub(noon), e, want)
		}
	}
	d.Size = 1
	d.at(0)
	lack(1, 2)
	d.Size = 4
	endless := d.submit(Job{Cores: 1})
	d.at(2*time.Hour - endlessNotice - 1)
	lack(0, 0)
	d.at(2*time.Hour - endlessNotice)
	lack(0, 1)
	d.at(2*time.Hour - lead)
	if d.runs(endless, first, second); first.given() != 2 || second.given() != 1 {
		t.Errorf("they got %d and %d cores", first.given(), second.given())
	}
}

func TestATentativeBookingHoldsItsCoresAndDoesNotStart(t *testing.T) {
	d := newDesk(t)
	held := d.submit(Job{Terms: terms(4, time.Hour, 0, time.Hour), Hold: time.Minute})
	d.submit(Job{Cores: 1, Limit: time.Minute})
	d.at(30 * time.Second)
	d.runs()
	for range 2 {
		if d.commit("another") || !d.commit(held.Tag) {
			t.Error("a commit does not go by the tag")
		}
	}
	if d.runs(held); held.lapsed(noon.Add(time.Hour)) || !held.Start.Equal(d.now) {
		t.Errorf("once committed it is %+v", held)
	}
}

// Every job here has a limit and keeps to it, so nothing excuses a broken booking.
func TestNoBookingIsLateOrShortAndNoCoreIsGivenTwice(t *testing.T) {
	for seed := range uint64(30) {
		d, r := newDesk(t), rand.New(rand.NewPCG(seed, 0))
		minutes := func(n int) time.Duration { return time.Duration(r.IntN(n)) * time.Minute }
		for now := time.Duration(0); now < 3*time.Hour; now += time.Minute {
			d.at(now, slices.DeleteFunc(slices.Clone(d.Tickets), func(t *ticket) bool {
				return !t.Started || t.Start.Add(t.Length).After(noon.Add(now)) && r.IntN(20) > 0
			})...)
			job := Job{Cores: 1 + r.IntN(4), Limit: time.Minute + minutes(15)}
			if earliest := now + minutes(30); r.IntN(4) > 0 {
				job.Terms = terms(job.Cores, job.Limit, earliest, earliest+minutes(3)*10)
			}
			_, _ = d.try(job) // many are rejected
			for _, b := range d.Tickets {
				outside := b.Start.Before(b.Window.Earliest) || b.Start.After(b.Window.Latest)
				if b.booked() && (outside || b.Short > 0 || !b.Started && !b.Start.After(d.now)) || d.idle() < 0 {
					t.Fatalf("seed %d, at %v: %d cores are idle, and a ticket is %+v", seed, now, d.idle(), *b)
				}
			}
		}
	}
}
