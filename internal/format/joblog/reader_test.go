package joblog

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

const swfSample = `; Computer: a small one
;MaxProcs: 64 (the batch partition)
; UnixStartTime: 1000000

  1   0  10 100.4  8 99.50 -1  -1 600 -1 1  3 1 -1  2 -1 -1 -1
  2  20 300    -1 -1    -1 -1  16 900 -1 5  4 1 -1 -1  7 -1 -1 0.5
  3  30  -1     5  4    -1 -1   2  -1 -1 5 -1 1 -1 -1 -1 -1 -1
`

var swfRecords = []Record{
	{ID: ID(1), Wait: 10, Run: 100, Limit: 600, Cores: 8, Allocated: 8, User: "3", Queue: "2"},
	{ID: ID(2), Submit: 20, Wait: 300, Run: Unknown, Limit: 900, Cores: 16, Allocated: Unknown, State: Withdrawn, User: "4", Partition: "7"},
	{ID: ID(3), Submit: 30, Wait: Unknown, Run: 5, Limit: Unknown, Cores: 2, Allocated: 4},
}

// readAll returns the records that come before the end, or before an error.
func readAll(r *Reader) (records []Record, err error) {
	for {
		rec, err := r.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return records, err
		}
		records = append(records, rec)
	}
}

func read(t *testing.T, content string, zone *time.Location) (*Reader, []Record) {
	t.Helper()
	r, err := NewReader("log", strings.NewReader(content), zone)
	if err != nil {
		t.Fatal(err)
	}
	records, err := readAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return r, records
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(JobID{})); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func zipped(content string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprint(w, content)
	w.Close()
	return b.String()
}

func TestSWFAsPeopleSaveIt(t *testing.T) {
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+swfSample)))
	for name, content := range map[string]string{
		"clean":           swfSample,
		"gzip":            zipped(swfSample),
		"CRLF":            strings.ReplaceAll(swfSample, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(swfSample, "\n", "\r"),
		"BOM":             "\ufeff" + swfSample,
		"UTF-16":          string(wide),
		"UTF-16, no mark": string(wide[2:]),
		"UTF-16 in gzip":  zipped(string(wide)),
		"tabs":            strings.ReplaceAll(swfSample, " ", "\t"),
		"no last newline": strings.TrimSpace(swfSample),
	} {
		t.Run(name, func(t *testing.T) {
			r, records := read(t, content, nil)
			same(t, records, swfRecords)
			if r.Format != SWF || r.Cores != 64 || r.Epoch != 1000000 || r.BadLineCount != 0 {
				t.Errorf("got %s with %d cores from %d, and bad lines %v", r.Format, r.Cores, r.Epoch, r.BadLines)
			}
		})
	}
}

func TestGWF(t *testing.T) {
	line := "7|1136070024|-3|60|2|58.1|-1|2|120|-1|1|user one|G1|app|long|p0|here|there" + strings.Repeat("|-1", 11)
	r, records := read(t, "# a grid\n"+strings.ReplaceAll(line, "|", "\t"), nil)
	same(t, r.Format, GWF)
	same(t, records, []Record{{
		ID: ID(7), Submit: 1136070024, Wait: Unknown, Run: 60, Limit: 120, Cores: 2, Allocated: 2, User: "user one", Queue: "long", Partition: "p0",
	}})
}

func TestBadLinesAreNotedAndPassed(t *testing.T) {
	good := "9 0 0 1 1 -1 -1 1 1 -1 1 1 1 1 1 1 -1 -1\n"
	r, records := read(t, "Jobs of May\n"+good+strings.Replace(good, "9 0", "9 NaN", 1)+strings.Repeat("x", 3*maxLine)+"\n"+good+strings.Repeat("1 2\n", 20), nil)
	same(t, len(records), 2)
	same(t, r.BadLineCount, 23)
	same(t, len(r.BadLines), maxBadLines)
	same(t, r.BadLines[:4], []BadLine{
		{1, "want at least 18 fields, found 3"},
		{3, `field 2 (submit time) is "NaN": want a number`},
		{4, "the line is too long to be a job"},
		{6, "want at least 18 fields, found 2"},
	})
}

func TestFilesThatCannotBeRead(t *testing.T) {
	whole := zipped(strings.Repeat(swfSample, 500))
	for _, c := range []struct{ name, content, want string }{
		{"empty", "", "log: the log is empty"},
		{"only comments", "; MaxProcs: 4\n", "log: the log is empty"},
		{"prose", "Dear all,\nthe cluster is down.\n", "log: not a job log"},
		{"binary", strings.Repeat("\x7fELF\x00\x01\n", 1000), "log: not a job log"},
		{"cut gzip", whole[:len(whole)/2], "cut short after line"},
		{"cut gzip header", whole[:5], "cut short"},
		{"damaged gzip", whole[:len(whole)-8] + "12345678", "gzip data is damaged"},
		{"no header", "12|2027-01-05T10:00:00|COMPLETED\n", "log:1: no header row; make the log with sacct "},
		{"missing column", "JobID|Eligible|End|State\n", "log:1: no Start column; make the log with " + SacctCommand},
		{"not parsable", "JobID  JobName  State\n-----  -------  -----\n12  train  COMPLETED\n", "--parsable2"},
	} {
		r, err := NewReader("log", strings.NewReader(c.content), nil)
		if err == nil {
			_, err = readAll(r)
		}
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

// endless repeats a text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAnEndlessLogIsRefused(t *testing.T) {
	for _, repeated := range []string{"\n", "\r", "x"} {
		_, err := NewReader("log", endless(strings.Repeat(repeated, maxLine)), nil)
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.HasPrefix(err.Error(), "log: the log is too long") {
			t.Errorf("with %q for ever: %v", repeated, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(swfSample)
	f.Add(sacctSample)
	f.Add(zipped(swfSample))
	f.Fuzz(func(t *testing.T, content string) {
		r, err := NewReader("log", strings.NewReader(content), nil)
		if err != nil {
			return
		}
		records, _ := readAll(r)
		for _, rec := range records {
			if min(rec.Wait, rec.Run, rec.Limit, int64(rec.Cores)) < Unknown {
				t.Errorf("a negative number in %+v", rec)
			}
		}
	})
}
