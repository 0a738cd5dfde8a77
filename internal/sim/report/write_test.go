package report

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// everyForm returns the report as a table, a page and JSON.
func everyForm(t *testing.T, r *Report) string {
	t.Helper()
	return written(t, r.WriteTable) + written(t, r.WriteHTML) + written(t, func(w io.Writer) error { return json.NewEncoder(w).Encode(r) })
}

func TestTable(t *testing.T) {
	equal(t, written(t, small().WriteTable), `Two sites
2 sites, reaction time 5s, seed 7
a.swf at alpha: 4 jobs; 1,202 dropped (no run time: 2, too wide: 1,200); 1 bad line

SITE   CORES  SCHEDULER  BUSY: RACE  BUSY: ISOLATED
alpha      4       easy         96%             32%
beta       2       fcfs         57%              0%

POLICY      JOBS  NEVER STARTED  LOST  MEAN WAIT   GAIN  MEDIAN   95TH  SLOWDOWN  BIDS/JOB  IDLE CORE-H
race           4              1     1        42s  4.00×     30s  1m35s      4.17      2.00         0.50
  brokered     3              1     1      1m03s  4.00×     30s  1m35s      5.75
  own          1              0     0         0s      -      0s     0s      1.00
isolated       4              1     0      2m47s  1.00×   1m40s  6m40s      14.7      1.00            0
  brokered     3              1     0      4m10s  1.00×   1m40s  6m40s      21.6
  own          1              0     0         0s      -      0s     0s      1.00
`)
}

func TestTableLeavesOutEmptyColumns(t *testing.T) {
	r := twoSites()
	r.Add("isolated", []Outcome{{Cores: 1, Start: 10, End: 20}})
	if got := written(t, r.WriteTable); !strings.Contains(got, "POLICY    JOBS  MEAN WAIT  MEDIAN  95TH  SLOWDOWN\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestRoundingCarries(t *testing.T) {
	for seconds, want := range map[float64]string{0: "0s", 59.6: "1m00s", 3599.6: "1h00m", 7740: "2h09m", 86390: "1d00h", 273600: "3d04h"} {
		equal(t, duration(&seconds), want)
	}
	for x, want := range map[float64]string{1.234: "1.23", 9.999: "10.0", 99.99: "100", 12345.6: "12,346"} {
		equal(t, figure(&x), want)
	}
	for share, want := range map[float64]string{0: "0%", 0.005: "<1%", 0.5: "50%", 0.996: ">99%", 1: "100%"} {
		equal(t, percent(&share), want)
	}
}

func TestPageShowsTheFigures(t *testing.T) {
	got := written(t, small().WriteHTML)
	for _, want := range []string{
		`<dd class="now">4.00×</dd><dd>with the policy race</dd>`,
		`<rect width="16.67%" height="100%" rx="3"/></svg><span class="value">42s</span>`, // of the longest, 4m10s
		`<title>never started: 1 job (25%)</title><rect x="75%" width="25%"`,
		`race <small>25% left home</small>`,
		`style="--shade:33.33" title="1 job">33%`,
		`1,202 dropped`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if found := regexp.MustCompile(`<script|<link|src=|href=|url\(|@import|ZgotmplZ`).FindString(got); found != "" {
		t.Errorf("the page has %s", found)
	}
}

func TestNoHeadlineForAPolicyThatStartsFewerJobs(t *testing.T) {
	r := twoSites()
	r.Add("isolated", []Outcome{{Start: 5, End: 6}, {Start: 500, End: 600}})
	r.Add("race", []Outcome{{Start: 5, End: 6}, {Site: -1}})
	equal(t, r.headline(), nil)
}

func TestNamesStayText(t *testing.T) {
	const name = "\"><b id=x>\x1b[2J\n"
	r := &Report{Title: name, Sites: []Site{{name, 1, name}, {name, 1, name}}, Inputs: []Input{{name, name, 1, map[string]int{name: 1}, 0}}}
	r.Add("isolated", []Outcome{{Cores: 1, Start: 9, End: 10}})
	r.Add(name, []Outcome{{Cores: 1, Start: 1, End: 2}})
	if page := written(t, r.WriteHTML); strings.Contains(page, "<b id") || !strings.Contains(page, "&#34;&gt;&lt;b id=x&gt;") {
		t.Error("a name is not escaped on the page")
	}
	if table := written(t, r.WriteTable); strings.Contains(table, "\x1b") || strings.Count(table, "\n") != 11 {
		t.Errorf("got %q", table)
	}
}

func TestNothingToDivideBy(t *testing.T) {
	for name, outcomes := range map[string][]Outcome{
		"no jobs":          nil,
		"none started":     {{Site: -1}, {Site: -1, Brokered: true}},
		"no time":          {{Cores: 1}},
		"lost with no end": {{Cores: 1, Start: 50, Lost: true}},
	} {
		r := twoSites()
		r.Add("isolated", outcomes)
		r.Add("race", outcomes)
		if found := regexp.MustCompile(`NaN|Inf|%!|ZgotmplZ`).FindString(everyForm(t, r) + everyForm(t, &Report{})); found != "" {
			t.Errorf("%s: the report has %s", name, found)
		}
	}
}

func TestSameInputSameBytes(t *testing.T) {
	want := everyForm(t, small())
	for range 10 {
		equal(t, everyForm(t, small()), want)
	}
}

func byIndex(o *Outcome) string { return strconv.Itoa(int(o.Index)) }

func TestJobs(t *testing.T) {
	outcomes := []Outcome{
		{Home: 1, Index: 7, Cores: 4, Submit: 1, Start: 2, End: 3},
		{Index: 8, Site: -1, Cores: 9, Submit: 5},
		{Index: 9, Site: 1, Cores: 1, Submit: 6, Start: 7, Lost: true},
	}
	equal(t, written(t, func(w io.Writer) error { return WriteJobs(w, outcomes, byIndex) }),
		"home,job,site,cores,submit,start,end\n1,7,0,4,1,2,3\n0,8,,9,5,,\n0,9,1,1,6,7,\n")
}

func TestJobNamesAreNoFormulas(t *testing.T) {
	for id, want := range map[string]string{
		"12_3": "12_3", "12+0": "12+0", "": "", "a,\"b\"\nc": "a,\"b\"\nc",
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", "\t=1": "'\t=1",
	} {
		text := written(t, func(w io.Writer) error { return WriteJobs(w, []Outcome{{}}, func(*Outcome) string { return id }) })
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, rows[1][1], want)
	}
}

func TestWriteErrorsComeBack(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	for _, err := range []error{small().WriteTable(w), small().WriteHTML(w), WriteJobs(w, nil, byIndex)} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	}
}

func BenchmarkWriteJobs(b *testing.B) {
	outcomes := scattered(1_000_000, 2, 1)
	for b.Loop() {
		if err := WriteJobs(io.Discard, outcomes, byIndex); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*len(outcomes))/b.Elapsed().Seconds(), "jobs/s")
}
