// Package batch is the scheduler of a simulated cluster. It counts cores and whole seconds, and sees
// requested times only: its caller says when a job really ends.
package batch

import (
	"fmt"
	"slices"
	"strings"
)

// Discipline is the rule by which waiting jobs start.
type Discipline string

// The disciplines.
const (
	FCFS         Discipline = "fcfs"         // strictly in order of arrival
	EASY         Discipline = "easy"         // a job may jump the queue if it does not delay the first
	Conservative Discipline = "conservative" // a job may jump the queue if it delays none
)

// ParseDiscipline reads the name of a discipline.
func ParseDiscipline(s string) (Discipline, error) {
	switch d := Discipline(strings.ToLower(strings.TrimSpace(s))); d {
	case FCFS, EASY, Conservative:
		return d, nil
	}
	return "", fmt.Errorf("want %s, %s or %s", EASY, FCFS, Conservative)
}

// Job is a request for cores. The caller owns its memory, and may use it again once it is removed.
type Job struct {
	Cores int
	Limit int64
	Ref   int // the caller's own

	Submit, Start int64 // set by the machine
	running       bool
	reserved      int64 // when conservative backfilling will start it at the latest
}

// Running reports whether the job has started and has not been removed.
func (j *Job) Running() bool { return j.running }

// due returns when a running job has said that it will end.
func (j *Job) due() int64 { return j.Start + j.Limit }

// Machine is some cores and their queue.
type Machine struct {
	discipline Discipline
	started    func(*Job)
	paused     bool

	free    int
	running []*Job // in order of their requested ends
	waiting []*Job // in order of arrival
	plan    profile
}

// New returns an idle machine, which calls started for each job that it starts. That function must
// not call the machine.
func New(cores int, d Discipline, started func(*Job)) *Machine {
	m := &Machine{discipline: d, started: started, free: cores}
	m.plan.reset(0, cores)
	return m
}

// Free returns the cores that no job holds.
func (m *Machine) Free() int { return m.free }

// Running returns the running jobs, until the next change.
func (m *Machine) Running() []*Job { return m.running }

// Waiting returns the waiting jobs in order, until the next change.
func (m *Machine) Waiting() []*Job { return m.waiting }

// Submit queues a job, which must not be wider than the machine.
func (m *Machine) Submit(now int64, j *Job) {
	j.Submit, j.reserved = now, unreserved
	m.waiting = append(m.waiting, j)
	m.schedule(now, len(m.waiting)-1)
}

// Remove ends a running job, or cancels a waiting one.
func (m *Machine) Remove(now int64, j *Job) {
	if j.running {
		i := m.firstDue(j.due())
		i += slices.Index(m.running[i:], j)
		m.running = slices.Delete(m.running, i, i+1)
		m.free, j.running = m.free+j.Cores, false
	} else {
		i := slices.Index(m.waiting, j)
		m.waiting = slices.Delete(m.waiting, i, i+1)
	}
	m.schedule(now, 0)
}

// Pause keeps jobs from starting. They still arrive and end.
func (m *Machine) Pause() { m.paused = true }

// Resume undoes Pause.
func (m *Machine) Resume(now int64) {
	m.paused = false
	m.schedule(now, 0)
}

// schedule starts what can start. The jobs ahead of from were blocked at the last pass, and no cores
// have come free since.
func (m *Machine) schedule(now int64, from int) {
	switch {
	case m.paused:
	case m.discipline == Conservative:
		m.reserve(now, from)
	default:
		for len(m.waiting) > 0 && m.waiting[0].Cores <= m.free {
			m.start(now, m.waiting[0])
			m.waiting = m.waiting[1:]
		}
		if m.discipline == EASY {
			m.backfill(now, max(from, 1))
		}
	}
}

func (m *Machine) start(now int64, j *Job) {
	j.Start, j.running = now, true
	m.free -= j.Cores
	m.running = slices.Insert(m.running, m.firstDue(j.due()+1), j)
	m.started(j)
}

// firstDue returns the index of the first running job that is due at that time or later.
func (m *Machine) firstDue(at int64) int {
	i, _ := slices.BinarySearchFunc(m.running, at, func(j *Job, at int64) int { return int(j.due() - at) })
	return i
}

// dropStarted takes the jobs that have started out of the queue, from that index on.
func (m *Machine) dropStarted(from int) {
	m.waiting = m.waiting[:from+len(slices.DeleteFunc(m.waiting[from:], (*Job).Running))]
}
