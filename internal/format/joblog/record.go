// Package joblog reads the logs in which schedulers record their jobs: the Standard Workload Format
// (SWF), the Grid Workload Format (GWF) and the output of sacct --parsable2, plain or gzipped.
//
// A [Reader] streams everything that a log says about each job. [Load] keeps the jobs that can be
// replayed on a simulated machine.
package joblog

import (
	"bytes"
	"cmp"
	"strconv"
)

// Unknown stands for a number that the log does not give.
const Unknown = -1

// Record is what a log says about one job. Times are whole seconds.
type Record struct {
	ID JobID
	// Submit is when the job began to wait, on the log's own clock. For sacct that is Unix time,
	// and the moment is when the job became eligible.
	Submit    int64
	Wait      int64 // until it started or was withdrawn; may be Unknown
	Run       int64 // may be Unknown
	Limit     int64 // the requested time; may be Unknown
	Cores     int   // as requested, else as allocated; may be Unknown
	Allocated int   // may be Unknown
	State     State

	User, Queue, Partition string // empty when not given
}

// State is how far a job had come when the log was written.
type State uint8

// The states of a job. Only sacct shows the last three.
const (
	Ended     State = iota // it ran, with whatever result
	Withdrawn              // it was cancelled in the queue
	Running
	Waiting
	Held // pending, and not yet eligible to start
)

// JobID is a job's number, with its place in a Slurm array (123_4) or heterogeneous job (123+0).
type JobID struct {
	number int64
	part   uint32
	mark   byte // '_' or '+', if there is a part
}

// ID returns the id of a job that has only a number.
func ID(n int) JobID { return JobID{number: int64(n)} }

func (id JobID) String() string {
	s := strconv.FormatInt(id.number, 10)
	if id.mark != 0 {
		s += string(rune(id.mark)) + strconv.FormatUint(uint64(id.part), 10)
	}
	return s
}

// Compare orders ids by number, then by part.
func (id JobID) Compare(other JobID) int {
	return cmp.Or(cmp.Compare(id.number, other.number), cmp.Compare(id.mark, other.mark), cmp.Compare(id.part, other.part))
}

// parseID reads an id as sacct prints it. The tasks of an array that have yet to start, as in
// 123_[4-9], are one row and take the array's own number.
func parseID(b []byte) (id JobID, ok bool) {
	if i := bytes.IndexAny(b, "_+"); i >= 0 {
		if rest := b[i+1:]; !bytes.HasPrefix(rest, []byte("[")) {
			part, ok := digits(rest)
			if !ok || part != int64(uint32(part)) {
				return id, false
			}
			id.part, id.mark = uint32(part), b[i]
		}
		b = b[:i]
	}
	id.number, ok = digits(b)
	return id, ok
}

// digits reads an unsigned whole number that is small enough to add to others like it.
func digits(b []byte) (n int64, ok bool) {
	for _, c := range b {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, 0 < len(b) && len(b) <= 15
}

// BadLine is a line that could not be read.
type BadLine struct {
	Line  int
	Cause string
}
