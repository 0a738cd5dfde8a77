package forecast

import (
	"cmp"
)

// job is a job that waits or runs.
type job struct {
	jobFacts
	groups     [levels]*group
	machine    *machine
	prev, next *job   // in the machine's line
	listing    uint32 // the latest that showed it
	followed   bool   // by the caller, rather than through listings
}

// jobFacts is the part of a job that is saved.
type jobFacts struct {
	Key           Key
	Submit, Start int64
	Cores, Limit  int64
	Likely        int64 // run time
	Lesson        int64 // the number of the lesson that it teaches, or 0
	Queue, Owner  uint16
	Phase         phase
}

// since returns when a job took its cores, or claimed them.
func (f *jobFacts) since() int64 { return max(f.Start, f.Submit) }

// likelyRun guesses how long a job will run, from how much of their time the likes of it have used.
func (j *job) likelyRun() int64 {
	share := cmp.Or(j.groups[ofHabit].Share, j.groups[ofOwner].Share, j.groups[ofMachine].Share, 1)
	return int64(share * float32(j.Limit))
}

func (j *job) noteClaim(honoured bool) {
	for _, g := range j.groups {
		g.noteClaim(honoured)
	}
}

type phase uint8

const (
	waiting phase = iota
	// A claiming job has just been submitted and fits, so its cores are as good as taken.
	claiming
	running
	gone
)

// claimFor is how long a job may claim cores without starting.
const claimFor = 2 * minute
