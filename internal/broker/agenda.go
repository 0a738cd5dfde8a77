package broker

import (
	"container/heap"
	"time"
)

// subject is a job or a site: something that the broker looks at when it is touched or due.
type subject interface {
	// advance does what the subject's state calls for. Calling it needlessly is harmless.
	advance(*Broker)
	entry() *agendaEntry
}

// agendaEntry is a subject's place in the agenda.
type agendaEntry struct {
	touched bool
	due     int // the serial of its earliest alarm; 0 for none
	dueAt   time.Time
}

func (e *agendaEntry) entry() *agendaEntry { return e }

// agenda is what the broker has yet to look at, so that a step costs only what it touches.
type agenda struct {
	touched []subject
	head    int
	alarms  alarms
	serial  int
}

// touch has s looked at before the step ends.
func (a *agenda) touch(s subject) {
	if e := s.entry(); !e.touched {
		e.touched = true
		a.touched = append(a.touched, s)
	}
}

// alarm has s looked at no later than at. Only the earliest alarm is kept: s sets the others again
// when it advances.
func (a *agenda) alarm(s subject, at time.Time) {
	if e := s.entry(); e.due == 0 || at.Before(e.dueAt) {
		a.serial++
		e.due, e.dueAt = a.serial, at
		a.alarms = append(a.alarms, alarm{at, a.serial, s, e}) // heap.Push would allocate
		heap.Fix(&a.alarms, len(a.alarms)-1)
	}
}

// pop returns the next subject that is touched or due, or nil.
func (a *agenda) pop(now time.Time) subject {
	if a.head == len(a.touched) {
		for at := a.next(); !at.IsZero() && !at.After(now); at = a.next() {
			a.alarms[0].entry.due = 0
			a.touch(a.alarms[0].subject)
		}
	}
	if a.head == len(a.touched) {
		clear(a.touched)
		a.touched, a.head = a.touched[:0], 0
		return nil
	}
	s := a.touched[a.head]
	a.head++
	s.entry().touched = false
	return s
}

// next returns the time of the earliest alarm that still counts, or zero.
func (a *agenda) next() time.Time {
	for len(a.alarms) > 0 {
		if first := &a.alarms[0]; first.entry.due == first.serial {
			return first.at
		}
		heap.Pop(&a.alarms)
	}
	return time.Time{}
}

// reached reports whether the time has come. If not, it has s looked at when it does.
func (b *Broker) reached(s subject, at time.Time) bool {
	if at.After(b.now) {
		b.agenda.alarm(s, at)
		return false
	}
	return true
}

type alarm struct {
	at      time.Time
	serial  int // breaks ties, so that a run can be replayed
	subject subject
	entry   *agendaEntry
}

// alarms is a heap, earliest first.
type alarms []alarm

func (h alarms) Len() int      { return len(h) }
func (h alarms) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *alarms) Push(x any)   { *h = append(*h, x.(alarm)) }

func (h alarms) Less(i, j int) bool {
	if c := h[i].at.Compare(h[j].at); c != 0 {
		return c < 0
	}
	return h[i].serial < h[j].serial
}

// Pop drops the last alarm. Nothing needs it back.
func (h *alarms) Pop() any {
	last := len(*h) - 1
	(*h)[last] = alarm{}
	*h = (*h)[:last]
	return nil
}
