package joblog

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"time"
)

// SacctColumns is a value for sacct's --format that gives all that a Record holds.
const SacctColumns = "JobID,User,Partition,Submit,Eligible,Start,End,Timelimit,ReqCPUS,AllocCPUS,State"

// SacctCommand makes a log that a Reader takes.
const SacctCommand = "sacct --allusers --allocations --parsable2 --starttime now-90days --format " + SacctColumns

type column int

const (
	colID column = iota
	colStart
	colEnd
	colState
	colEligible
	colSubmit
	colLimit
	colMinutes
	colCores
	colAllocated
	colUser
	colPartition
	colName
	columns
)

// headings are the names under which each column may come, the best first.
var headings = [columns][]string{
	colID: {"JobID", "JobIDRaw"}, colStart: {"Start"}, colEnd: {"End"}, colState: {"State"},
	colEligible: {"Eligible"}, colSubmit: {"Submit"},
	colLimit: {"Timelimit"}, colMinutes: {"TimelimitRaw"},
	colCores: {"ReqCPUS"}, colAllocated: {"AllocCPUS", "NCPUS"},
	colUser: {"User", "UID"}, colPartition: {"Partition"}, colName: {"JobName"},
}

// sacct reads the rows under one header.
type sacct struct {
	*Reader
	zone      *time.Location
	header    string
	separator byte
	width     int
	at        [columns]int // each column's place in a row, or -1
	err       error        // the first fault in the current row
}

// newSacct returns nil unless the line is a header of sacct's.
func newSacct(r *Reader, line []byte, zone *time.Location) *sacct {
	// A spreadsheet, or sacct --delimiter, puts something else in place of the bars.
	first := bytes.IndexAny(line, "|,;\t")
	if first < 0 {
		return nil
	}
	s := &sacct{Reader: r, zone: zone, header: string(line), separator: line[first]}
	s.split(line)
	s.width = len(r.fields)
	known := 0
	for c, names := range headings {
		for _, name := range names {
			s.at[c] = slices.IndexFunc(r.fields, func(f []byte) bool { return strings.EqualFold(string(f), name) })
			if s.at[c] >= 0 {
				known++
				break
			}
		}
	}
	if known < 2 {
		return nil
	}
	return s
}

// split cuts a row into fields. sacct quotes nothing, so a quote is text unless the row is good CSV.
func (s *sacct) split(line []byte) {
	if bytes.IndexByte(line, '"') >= 0 && (s.separator != '|' || s.header[0] == '"') {
		quoted := csv.NewReader(bytes.NewReader(line))
		quoted.Comma = rune(s.separator)
		if fields, err := quoted.Read(); err == nil {
			s.fields = s.fields[:0]
			for _, field := range fields {
				s.fields = append(s.fields, []byte(strings.TrimSpace(field)))
			}
			return
		}
	}
	s.splitAt(line, s.separator)
}

// missing names a column that the log needs and lacks, if there is one.
func (s *sacct) missing() string {
	for _, either := range [][]column{
		{colID}, {colEligible, colSubmit}, {colStart}, {colEnd}, {colLimit, colMinutes}, {colCores, colAllocated}, {colState},
	} {
		if !slices.ContainsFunc(either, s.has) {
			return headings[either[0]][0]
		}
	}
	return ""
}

func (s *sacct) has(c column) bool { return s.at[c] >= 0 }

func (s *sacct) parse(line []byte) (Record, error) {
	if string(line) == s.header { // several logs, one after another
		return Record{}, errNoJob
	}
	s.split(line)
	if extra := len(s.fields) - s.width; extra > 0 && s.has(colName) { // sacct does not escape a | in a name
		s.fields = slices.Delete(s.fields, s.at[colName], s.at[colName]+extra)
	}
	if len(s.fields) != s.width {
		return Record{}, fmt.Errorf("want %d fields as in the header, found %d", s.width, len(s.fields))
	}
	if bytes.IndexByte(s.field(colID), '.') >= 0 { // a step
		return Record{}, errNoJob
	}

	s.err = nil
	rec := Record{
		Limit:     s.limit(),
		Cores:     s.count(colCores),
		Allocated: s.count(colAllocated),
		User:      s.name(s.field(colUser)),
		Queue:     s.name(s.field(colPartition)),
	}
	rec.Partition = rec.Queue
	if rec.Cores <= 0 {
		rec.Cores = rec.Allocated
	}
	var ok bool
	if rec.ID, ok = parseID(s.field(colID)); !ok {
		s.fault(colID, "a job id such as 123 or 123_4")
	}
	s.readLife(&rec)
	return rec, s.err
}

// readLife fills in a record's times and state.
func (s *sacct) readLife(rec *Record) {
	submit, eligible, start, end := s.instant(colSubmit), s.instant(colEligible), s.instant(colStart), s.instant(colEnd)
	if !s.has(colEligible) {
		eligible = submit
	}
	rec.Submit, rec.Wait, rec.Run = cmp.Or(eligible, submit, Unknown), Unknown, Unknown

	switch state := s.field(colState); {
	case bytes.HasPrefix(state, []byte("PENDING")), start == 0 && end == 0: // any Start is only expected
		rec.State = Waiting
		if eligible == 0 {
			rec.State = Held
		}
		return
	case start == 0, start == end && bytes.HasPrefix(state, []byte("CANCELLED")):
		rec.State, start = Withdrawn, end
	case end == 0, bytes.HasPrefix(state, []byte("RUNNING")):
		rec.State = Running
	default:
		rec.Run = max(end-start, 0)
	}
	if eligible != 0 && start >= eligible {
		rec.Wait = start - eligible
	}
}

func (s *sacct) field(c column) []byte {
	if !s.has(c) {
		return nil
	}
	return s.fields[s.at[c]]
}

func (s *sacct) fault(c column, want string) {
	if s.err == nil {
		s.err = fmt.Errorf("%s is %.40q: want %s", headings[c][0], s.field(c), want)
	}
}

func unset(field []byte) bool {
	switch string(field) {
	case "", "Unknown", "None", "N/A", "UNLIMITED", "INVALID", "Partition_Limit":
		return true
	}
	return false
}

// instant returns a column in Unix seconds, or 0 if it is not set.
func (s *sacct) instant(c column) int64 {
	field := s.field(c)
	if unset(field) {
		return 0
	}
	if n, ok := digits(field); ok { // SLURM_TIME_FORMAT=%s
		return n
	}
	layout := "2006-01-02T15:04:05"
	if bytes.IndexByte(field, ' ') >= 0 {
		layout = time.DateTime
	}
	t, err := time.ParseInLocation(layout, string(field), s.zone)
	if err != nil {
		s.fault(c, "a time such as 2027-01-05T10:00:00; unset SLURM_TIME_FORMAT")
	}
	return t.Unix()
}

// count reads a whole number, which sacct may shorten, as in 2K or 1.50K.
func (s *sacct) count(c column) int {
	field := s.field(c)
	if unset(field) {
		return Unknown
	}
	n, ok := number(field)
	if kilo, short := bytes.CutSuffix(field, []byte("K")); short {
		n, ok = number(append(slices.Clip(kilo), "e3"...))
		n = n * 1024 / 1000
	}
	if !ok || n < 0 {
		s.fault(c, "a whole number")
	}
	return int(n)
}

// limit reads the requested time: [[D-]HH:]MM:SS, or minutes in the raw column.
func (s *sacct) limit() int64 {
	if !s.has(colLimit) {
		return max(60*int64(s.count(colMinutes)), Unknown)
	}
	clock := s.field(colLimit)
	if unset(clock) {
		return Unknown
	}
	var days, seconds int64
	ok := true
	if before, after, found := bytes.Cut(clock, []byte("-")); found {
		days, ok = digits(before)
		clock = after
	}
	parts := 0
	for part := range bytes.SplitSeq(clock, []byte(":")) {
		n, valid := digits(part)
		seconds, parts, ok = seconds*60+n, parts+1, ok && valid
	}
	if !ok || parts < 2 || parts > 3 || days > 1e6 || seconds > 1e12 {
		s.fault(colLimit, "a duration such as 01:30:00 or 2-00:00:00")
	}
	return days*86400 + seconds
}
