package report

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-12, 0)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func twoSites() *Report {
	return &Report{Seed: 7, Reaction: 5 * time.Second, Sites: []Site{{"alpha", 4, "easy"}, {"beta", 2, "fcfs"}}}
}

// small is a report that can be checked by hand. The baseline comes last.
func small() *Report {
	r := twoSites()
	r.Title = "Two sites"
	r.Inputs = []Input{{Name: "a.swf", Site: "alpha", Kept: 4, Dropped: map[string]int{"too wide": 1200, "no run time": 2, "other": 0}, BadLines: 1}}
	r.Add("race", []Outcome{
		{Cores: 4, End: 100},
		{Cores: 2, Site: 1, Start: 30, End: 90, Brokered: true, Submissions: 2, Idle: 900},
		{Cores: 1, Start: 100, End: 105, Submit: 5, Brokered: true, Submissions: 3},
		{Cores: 1, Site: -1, Submit: 9, Brokered: true, Submissions: 1, Lost: true},
	})
	r.Add("isolated", []Outcome{
		{Cores: 4, End: 100},
		{Cores: 2, Start: 100, End: 160, Brokered: true, Submissions: 1},
		{Cores: 1, Start: 405, End: 410, Submit: 5, Brokered: true, Submissions: 1},
		{Cores: 1, Site: -1, Submit: 9, Brokered: true, Submissions: 1},
	})
	return r
}

// scattered returns jobs at random times and sites. They may overfill a site.
func scattered(n, sites int, seed uint64) []Outcome {
	random := rand.New(rand.NewPCG(seed, 0))
	outcomes := make([]Outcome, n)
	for i := range outcomes {
		o := Outcome{Home: int32(random.IntN(sites)), Site: int32(random.IntN(sites)), Cores: 1 + random.Int32N(4), Brokered: i%3 == 0}
		o.Submit = random.Int64N(1000)
		o.Start = o.Submit + random.Int64N(5000)
		o.End = o.Start + random.Int64N(3000)
		outcomes[i] = o
	}
	return outcomes
}

func TestResult(t *testing.T) {
	race := small().Results[0]
	equal(t, race.Summary, Summary{
		Jobs: 4, NeverStarted: 1, Lost: 1,
		MeanWait: new(125.0 / 3), MedianWait: new(30.0), P95Wait: new(95.0),
		MeanSlowdown: new((1 + 1.5 + 10) / 3), Gain: new(4.0),
		StartedWithin: []Mark{{60, 2}, {600, 3}, {3600, 3}, {21600, 3}, {86400, 3}},
	})
	equal(t, race.Brokered.MeanWait, new(62.5))
	equal(t, race.Brokered.Gain, new(4.0))
	equal(t, race.Own.Jobs, 1)
	equal(t, race.Own.Gain, nil) // nobody waited
	equal(t, race.SubmissionsPerJob, new(2.0))
	equal(t, race.IdleCoreHours, 0.5)
	equal(t, race.Span, 105)
	equal(t, race.Sites[0].Utilisation, new(405.0/420))
	equal(t, race.Sites[1].Utilisation, new(120.0/210))
	equal(t, race.Utilisation, new(525.0/630))
	equal(t, race.Went, [][]int{{2, 1}, {0, 0}})
}

func TestOneKindOfJobAndNoBaseline(t *testing.T) {
	r := twoSites()
	var outcomes []Outcome
	for wait := range int64(100) {
		outcomes = append(outcomes, Outcome{Cores: 1, Start: 100 - wait, End: 200})
	}
	r.Add("race", outcomes)
	result := r.Results[0]
	equal(t, result.MedianWait, new(50.0))
	equal(t, result.P95Wait, new(95.0))
	equal(t, result.StartedWithin[0], Mark{60, 60})
	equal(t, []*Summary{result.Brokered, result.Own}, []*Summary{nil, nil})
	equal(t, []*float64{result.Gain, result.SubmissionsPerJob}, []*float64{nil, nil})
}

func TestTimelinesAgreeWithCountingEachSecond(t *testing.T) {
	for seed := range uint64(30) {
		r, outcomes := twoSites(), scattered(int(seed), 2, seed)
		r.Add("race", outcomes)
		result := r.Results[0]
		for site, usage := range result.Sites {
			want := make([]float64, (result.Span+result.Step-1)/result.Step)
			for _, o := range outcomes {
				for at := o.Start; at < o.End && int(o.Site) == site; at++ {
					length := min(result.Step, result.Span-at/result.Step*result.Step)
					want[at/result.Step] += float64(o.Cores) / float64(r.Sites[site].Cores) / float64(length)
				}
			}
			if diff := cmp.Diff(want, usage.Timeline, cmpopts.EquateApprox(0, 1e-4)); diff != "" || len(want) > maxPoints {
				t.Fatalf("seed %d, %d points (-want +got):\n%s", seed, len(want), diff)
			}
		}
	}
}

func TestPoliciesShareAStep(t *testing.T) {
	r := twoSites()
	r.Add("isolated", []Outcome{{Submit: 29 * day, Start: 30 * day, End: 31 * day}})
	r.Add("race", []Outcome{{Submit: 29 * day, Start: 29 * day, End: 30 * day}})
	equal(t, []int64{r.Results[0].Step, r.Results[1].Step}, []int64{6 * hour, 6 * hour})
}

func TestJSON(t *testing.T) {
	r := twoSites()
	r.Sites, r.Inputs = r.Sites[:1], []Input{{Name: "a.swf", Site: "alpha", Kept: 1}}
	r.Add("isolated", []Outcome{{Cores: 2, Start: 1, End: 2}})
	got, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, string(got), `{"title":null,"seed":7,"reaction_s":5,"sites":[{"name":"alpha","cores":4,"scheduler":"easy"}],`+
		`"inputs":[{"name":"a.swf","site":"alpha","kept":1,"dropped":{},"bad_lines":0}],`+
		`"results":[{"policy":"isolated","jobs":1,"never_started":0,"lost":0,`+
		`"mean_wait_s":1,"median_wait_s":1,"p95_wait_s":1,"mean_slowdown":1,"gain":1,"started_within":[`+
		`{"wait_s":60,"jobs":1},{"wait_s":600,"jobs":1},{"wait_s":3600,"jobs":1},{"wait_s":21600,"jobs":1},{"wait_s":86400,"jobs":1}],`+
		`"brokered":null,"own":null,"submissions_per_brokered_job":null,"idle_core_hours":0,"span_s":2,"step_s":1,"utilisation":0.25,`+
		`"sites":[{"name":"alpha","jobs":1,"utilisation":0.25,"timeline":[0,0.5]}],"went":[[1]]}]}`)
}

func BenchmarkAdd(b *testing.B) {
	outcomes := scattered(1_000_000, 2, 1)
	b.ReportAllocs()
	for b.Loop() {
		twoSites().Add("race", outcomes)
	}
	b.ReportMetric(float64(b.N*len(outcomes))/b.Elapsed().Seconds(), "jobs/s")
}
