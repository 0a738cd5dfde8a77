package local

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// take takes a ticket, which lasts until the file is closed.
func take(t *testing.T, q queue, cores int) *os.File {
	t.Helper()
	_, lock, err := q.take(cores, "tag", time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { lock.Close() })
	return lock
}

// waiting fails the test unless these tickets are live, each short of so many of 4 cores.
func waiting(t *testing.T, q queue, want map[int]int) {
	t.Helper()
	tickets, err := q.tickets(4)
	got := map[int]int{}
	for _, ticket := range tickets {
		got[ticket.number] = ticket.excess
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestASmallJobDoesNotOvertakeAWideOne(t *testing.T) {
	q := queue(t.TempDir())
	first, wide := take(t, q, 2), take(t, q, 4)
	take(t, q, 1)
	waiting(t, q, map[int]int{1: 0, 2: 2, 3: 3})
	first.Close()
	waiting(t, q, map[int]int{2: 0, 3: 1})
	wide.Close()
	waiting(t, q, map[int]int{3: 0})
}

func TestTicketsAreInTheOrderOfTheirNumbersAndNoneIsReused(t *testing.T) {
	q := queue(t.TempDir())
	for range 8 {
		take(t, q, 1).Close()
	}
	waiting(t, q, nil)
	if files, _ := os.ReadDir(string(q)); len(files) != 1 {
		t.Errorf("dead tickets were left: %v", files)
	}
	take(t, q, 4)
	take(t, q, 4)
	waiting(t, q, map[int]int{9: 0, 10: 4})
}

func TestATicketOutlivesAShrinkingOfTheSite(t *testing.T) {
	q := queue(t.TempDir())
	take(t, q, 64)
	waiting(t, q, map[int]int{1: 0})
}

func TestALiveTicketIsNotReplacedWhenTheCounterIsLost(t *testing.T) {
	q := queue(t.TempDir())
	take(t, q, 4)
	if err := os.Remove(filepath.Join(string(q), counterFile)); err != nil {
		t.Fatal(err)
	}
	take(t, q, 4)
	waiting(t, q, map[int]int{1: 0, 2: 4})
}

func TestATicketJoinsTheLineWhenItBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue(t.TempDir())
		_, lock, err := q.take(4, "tag", time.Now().Add(time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
		take(t, q, 3)
		waiting(t, q, map[int]int{1: 0, 2: 0})
		time.Sleep(time.Hour)
		take(t, q, 1)
		waiting(t, q, map[int]int{2: 0, 1: 3, 3: 4})
	})
}
