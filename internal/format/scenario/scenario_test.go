package scenario

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

const everyKey = `title: "Trial: 2"
seed: 18446744073709551615
days: 30
reaction: 5s
policies: [Rank, isolated]
race: {max_bids: 2, widen_after: 0}
rank: {cores: 0}
workloads:
  - site: béta 2
    log: logs/b.swf.gz
    cores: 32
    brokered: 0.7 %
    shift: 1m
  - {site: alpha, synthetic: {jobs: 100, load: 1.5}, brokered: none}
sites:
  - name: alpha
    cores: 64
    scheduler: FCFS
    poll: 2m
    max_bids: 10
    private: yes
    faults:
      refusals: 5%
      lost_replies: 0.01
      delay: 500ms
      outages:
        - {at: 1h, for: 1d, link: true}
        - {at: 0, for: 3h}
  - name: béta 2
`

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func parse(t *testing.T, src string) *Scenario {
	t.Helper()
	s, err := Parse("trials/s.yaml", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryKey(t *testing.T) {
	strategy := model.DefaultStrategy()
	strategy.MaxBids, strategy.WidenAfter, strategy.Weights.Cores = 2, 0, 0
	want := &Scenario{
		File: "trials/s.yaml", Title: "Trial: 2", Seed: 1<<64 - 1, Days: 30, Reaction: 5 * time.Second,
		Policies: []model.Policy{model.Rank, model.Isolated}, Strategy: strategy,
		Sites: []Site{
			{Line: 16, Name: "alpha", Cores: 64, Scheduler: "fcfs", Poll: 2 * time.Minute, MaxBids: 10, Private: true, Faults: Faults{
				Refusals: 0.05, LostReplies: 0.01, Delay: 500 * time.Millisecond,
				Outages: []Outage{{For: 3 * time.Hour}, {At: time.Hour, For: model.Day, Link: true}},
			}},
			{Line: 29, Name: "béta 2", Scheduler: "easy", Poll: time.Minute},
		},
		Workloads: []Workload{
			{Line: 9, Home: 1, Log: "trials/logs/b.swf.gz", Cores: 32, Brokered: 0.007, Shift: time.Minute},
			{Line: 14, Synthetic: &Synthetic{Jobs: 100, Load: 1.5}},
		},
	}
	equal(t, parse(t, everyKey), want)
	equal(t, parse(t, "\uFEFF"+strings.ReplaceAll(strings.TrimSpace(everyKey), "\n", "\r\n")), want)
}

func TestDefaults(t *testing.T) {
	equal(t, parse(t, "sites: [{name: a}]\nworkloads: [{site: a, log: a.swf}]\nseed:\n"), &Scenario{
		File: "trials/s.yaml", Seed: 1, Policies: []model.Policy{model.Isolated, model.Race}, Strategy: model.DefaultStrategy(),
		Sites:     []Site{{Line: 1, Name: "a", Scheduler: "easy", Poll: time.Minute}},
		Workloads: []Workload{{Line: 2, Log: "trials/a.swf", Brokered: 1}},
	})
}

func TestAnchorsAndALonePolicy(t *testing.T) {
	s := parse(t, `x-flaky: &flaky {cores: 8, faults: {outages: [{at: 1d, for: 1h}]}}
policies: earliest
sites: [{name: a, <<: *flaky}, {name: b, <<: *flaky}]
workloads: [{site: b, log: b.swf}]
`)
	equal(t, s.Policies, []model.Policy{model.Earliest})
	equal(t, s.Sites[1].Faults, Faults{Outages: []Outage{{At: model.Day, For: time.Hour}}})
}

func TestLogPaths(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for path, want := range map[string]string{"/logs/a.swf": "/logs/a.swf", "~/a.swf": "/home/me/a.swf", "../a.swf": "trials/../a.swf"} {
		equal(t, parse(t, "sites: [{name: a}]\nworkloads: [{site: a, log: "+path+"}]").Workloads[0].Log, want)
	}
}

func TestExample(t *testing.T) {
	s, err := Load("../../../examples/two-sites.yaml")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, len(s.Sites[1].Faults.Outages), 2)
	for _, w := range s.Workloads {
		equal(t, w.Log, "")
	}
}

func TestLaterErrorsNameTheLine(t *testing.T) {
	s := parse(t, everyKey)
	equal(t, s.Errorf(s.Workloads[0].Line, "log: %s", "missing").Error(), "trials/s.yaml:9: log: missing")
}

func TestUnreadable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.yaml")
	_, err := Load(path)
	equal[error](t, err, &model.InvalidError{File: path, Msg: "no such file or directory: want a scenario that you can read"})
}

func TestMistakes(t *testing.T) {
	const (
		site     = "workloads: [{site: a, log: a.swf}]\nsites:\n  - name: a\n    "
		faults   = site + "faults:\n      "
		workload = "sites: [{name: alpha, cores: 8}]\nworkloads:\n  - site: alpha\n    "
	)
	for _, tt := range []struct{ src, want string }{
		{"", ` a scenario needs a site; add "sites: [{name: alpha, cores: 128}]"`},
		{"1 0 5 10", `1: want "sites:" at the top`},
		{"title: a\nsites: []", `2: a scenario needs a site`},
		{"sites: [{name: a}]", `1: a scenario needs jobs; add "workloads: [{site: a, synthetic:`},
		{"site: []", `1: unknown key "site"; did you mean "sites"?`},
		{"policy: race", `1: unknown key "policy"; did you mean "policies"?`},
		{"faults: {delay: 1s}", `1: unknown key "faults"; it belongs to a site`},
		{"brokered: 5%", `1: unknown key "brokered"; it belongs to a workload`},
		{"seed: -1", `1: seed: "-1": want a whole number from 0 up`},
		{"days: 100d", `1: days: "100d": want a whole number from 1 to 3650`},
		{"reaction: 5", `1: reaction: "5": want a duration such as 90s`},
		{"reaction: 5d", `1: reaction: "5d": want from 0s to 1h`},
		{"policies: []", `1: policies: want a list of one or more`},
		{"policies: isolated, race", `1: policies: want a list of one or more`},
		{"policies:\n- race\n- earlyest", `3: policies: "earlyest": did you mean "earliest"?`},
		{"policies:\n- race\n- race", `3: policies: race is listed twice`},
		{"race: {max_bids: 0}", `1: max_bids: "0": want a whole number`},
		{"sites: {name: a}", `1: sites: want a list`},
		{"sites: [a]", `1: sites: want keys with their values, such as {name: alpha, cores: 128}, not "a"`},
		{"sites: [{cores: 1}]", `1: sites: "name" is missing`},
		{`sites: [{name: "a\nb"}]`, `1: name: "a\nb": want from 1 to 64 characters`},
		{"sites: [" + strings.Repeat("a,", maxSites+1) + "]", `1: sites: want at most 100`},
		{site + "\n  - name: a", `5: name: the site on line 3 is called a too`},
		{site + "\n  - name: b", `5: cores: site b has no log to take its size from`},
		{site + "cores: 99999999999", `4: cores: "99999999999": want a whole number from 1 to 10000000`},
		{site + "scheduler: slurm", `4: scheduler: "slurm": want one of easy, fcfs, conservative`},
		{site + "poll: 1ms", `4: poll: "1ms": want from 1s to 1d`},
		{site + "private: maybe", `4: private: "maybe": want true or false`},
		{site + "refusals: 5%", `4: unknown key "refusals"; it belongs under "faults:"`},
		{faults + "refusal: 5%", `5: unknown key "refusal"; did you mean "refusals"?`},
		{faults + "refusals: 5", `5: refusals: "5": want a share from 0% to 90%, written as 0.25 or 25%`},
		{faults + "refusals: 0,05", `5: refusals: "0,05": want a share`},
		{faults + "lost_replies: 100%", `5: lost_replies: "100%": want a share from 0% to 90%`},
		{faults + "lost_replies: nan", `5: lost_replies: "nan": want a share`},
		{faults + "outages: [{at: 1d}]", `5: outages: "for" is missing; add it, as in {at: 2d, for: 3h}`},
		{faults + "outages: [{at: 1d, for: 0s}]", `5: for: "0s": want a duration above zero`},
		{faults + "outages:\n      - {at: 1d, for: 2h}\n      - {at: 20h, for: 5h}", `7: outages: this one meets the one from 1d to 1d2h`},
		{workload, `3: workloads: this one has no jobs`},
		{workload + `log: ""`, `4: log: "": want the path of a job log`},
		{workload + "log: a\n  - log: b", `5: workloads: "site" is missing`},
		{workload + "log: a\n  - site: alpah", `5: site: "alpah": no such site; did you mean "alpha"?`},
		{workload + "log: a\n  - site: beta", `5: site: "beta": no such site; add it to "sites:", which lists alpha`},
		{workload + "log: a\n    synthetic: {jobs: 1, load: 1}", `5: synthetic: this workload has a log too`},
		{workload + "cores: 4\n    synthetic: {jobs: 1, load: 1}", `4: cores: only a log has this`},
		{workload + "synthetic: {jobs: 10}", `4: synthetic: "load" is missing`},
		{workload + "synthetic: {jobs: 10, load: 80}", `4: load: "80": want a share from 1% to 1000%`},
		{workload + "synthetic: {jobs: 1000000000, load: 1}", `4: jobs: "1000000000": want a whole number from 1 to 5000000`},
		{workload + "synthetic: &s {jobs: 3000000, load: 1}\n  - {site: alpha, synthetic: *s}", `5: synthetic: that makes 6000000 jobs in all`},
		{workload + "brokered: 50", `4: brokered: "50": want a share from 0% to 100%`},
		{workload + "shift: -1h", `4: shift: "-1h": want a duration`},
	} {
		_, err := Parse("s.yaml", []byte(tt.src))
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.HasPrefix(err.Error(), "s.yaml:"+tt.want) {
			t.Errorf("%.120q:\n got %v\nwant s.yaml:%s", tt.src, err, tt.want)
		}
	}
}

// FuzzParse checks that any file is either refused with its name, or can be simulated.
func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	f.Add("x-a: &a {cores: 1}\nsites: [{<<: *a, name: a}]\nworkloads: [{site: a, synthetic: {jobs: 1, load: all}}]\n")
	f.Fuzz(func(t *testing.T, src string) {
		s, err := Parse("s.yaml", []byte(src))
		if err != nil {
			if e, ok := errors.AsType[*model.InvalidError](err); !ok || e.File != "s.yaml" {
				t.Fatalf("got %#v, want an InvalidError in s.yaml", err)
			}
			return
		}
		for _, w := range s.Workloads {
			if w.Home >= len(s.Sites) || (w.Log == "") == (w.Synthetic == nil) || len(s.Policies) == 0 {
				t.Fatalf("accepted %+v", s)
			}
		}
	})
}
