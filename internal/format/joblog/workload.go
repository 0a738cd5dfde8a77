package joblog

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
)

// The columns, counted from 0, that SWF and GWF share.
const (
	swfJob       = 0
	swfSubmit    = 1
	swfWait      = 2
	swfRun       = 3
	swfAllocated = 4
	swfCores     = 7
	swfLimit     = 8
	swfStatus    = 10
	swfUser      = 11
	swfQueue     = 14
	swfPartition = 15

	swfFields = 18
	gwfFields = 29

	swfCancelled = 5
)

// swfNumbers are the columns that must hold numbers. Berth has no use for the others.
var swfNumbers = [...]struct {
	column int
	name   string
}{
	{swfJob, "job number"}, {swfSubmit, "submit time"}, {swfWait, "wait"}, {swfRun, "run time"},
	{swfAllocated, "allocated cores"}, {swfCores, "requested cores"}, {swfLimit, "requested time"}, {swfStatus, "status"},
}

// readHeader takes what it can use from a comment, as in "MaxProcs: 338 (batch partition)".
func (r *Reader) readHeader(comment []byte) {
	key, value, _ := bytes.Cut(comment, []byte(":"))
	words := bytes.Fields(value)
	if len(words) == 0 {
		return
	}
	n, ok := number(words[0])
	switch key = bytes.TrimSpace(key); {
	case !ok || n <= 0:
	case bytes.EqualFold(key, []byte("MaxProcs")):
		r.Cores = int(n)
	case bytes.EqualFold(key, []byte("UnixStartTime")):
		r.Epoch = n
	}
}

// parseWorkload reads a line of SWF or GWF.
func (r *Reader) parseWorkload(line []byte) (Record, error) {
	if r.Format != SWF && bytes.Count(line, []byte("\t")) >= gwfFields-1 {
		r.splitAt(line, '\t') // GWF's text may hold spaces
	} else {
		r.splitWords(line)
	}
	if len(r.fields) < swfFields {
		return Record{}, fmt.Errorf("want at least %d fields, found %d", swfFields, len(r.fields))
	}
	var v [swfStatus + 1]int64
	for _, f := range &swfNumbers {
		var ok bool
		if v[f.column], ok = number(r.fields[f.column]); !ok {
			return Record{}, fmt.Errorf("field %d (%s) is %.40q: want a number", f.column+1, f.name, r.fields[f.column])
		}
	}
	rec := Record{
		ID:        JobID{number: v[swfJob]},
		Submit:    v[swfSubmit],
		Wait:      max(v[swfWait], Unknown),
		Run:       max(v[swfRun], Unknown),
		Limit:     max(v[swfLimit], Unknown),
		Cores:     int(max(v[swfCores], Unknown)),
		Allocated: int(max(v[swfAllocated], Unknown)),
		User:      r.name(r.fields[swfUser]),
		Queue:     r.name(r.fields[swfQueue]),
		Partition: r.name(r.fields[swfPartition]),
	}
	if rec.Cores <= 0 {
		rec.Cores = rec.Allocated
	}
	if v[swfStatus] == swfCancelled && rec.Run <= 0 {
		rec.State = Withdrawn
	}
	return rec, nil
}

// splitWords is bytes.Fields into r.fields, which it reuses.
func (r *Reader) splitWords(line []byte) {
	fields := r.fields[:0]
	for i := 0; i < len(line); i++ {
		start := i
		for i < len(line) && line[i] > ' ' {
			i++
		}
		if i > start {
			fields = append(fields, line[start:i])
		}
	}
	r.fields = fields
}

// number reads a decimal number, rounding any fraction.
func number(b []byte) (int64, bool) {
	if string(b) == "-1" {
		return -1, true
	}
	if n, ok := digits(b); ok {
		return n, true
	}
	f, err := strconv.ParseFloat(string(b), 64)
	return int64(math.Round(f)), err == nil && math.Abs(f) < 1e15
}
