package intake

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

var now = time.Date(2027, 3, 27, 8, 0, 0, 0, time.UTC) // the day before Oslo's clocks go forward

func at(hour int) time.Time { return now.Add(time.Duration(hour-now.Hour()) * time.Hour) }

func TestTimesMakeAWindow(t *testing.T) {
	type flags = client.JobSpec
	for _, tt := range []struct {
		directives string
		in         flags
		want       model.Window
		notice     string
	}{
		{"-t 60", flags{At: at(10)}, model.Window{Earliest: at(10), Latest: at(10)}, ""},
		{"-t 60", flags{By: at(18)}, model.Window{Latest: at(17)}, ""},
		{"-t 60", flags{NotBefore: at(10), By: at(11)}, model.Window{Earliest: at(10), Latest: at(10)}, ""},
		{"", flags{NotBefore: at(10)}, model.Window{Earliest: at(10)}, ""},
		{"-t 60", flags{By: at(18), EveryS: 86400}, model.Window{Earliest: at(18 - 24), Latest: at(17)}, ""},

		{"--begin=now+2hours", flags{Zone: "UTC"}, model.Window{Earliest: at(10)}, "--begin=now+2hours is taken as --not-before '2027-03-27 10:00'"},
		{"--begin=noon", flags{Zone: "Europe/Oslo"}, model.Window{Earliest: at(11)}, "--not-before '2027-03-27 12:00'"},
		{"--begin=2020-01-01", flags{}, model.Window{}, ""},
		{"-t 60 --begin=10:00 --deadline=18:00", flags{Zone: "UTC"}, model.Window{Earliest: at(10), Latest: at(17)}, "is taken as --by"},
		{"-t 60 --begin=12:00", flags{At: at(10)}, model.Window{Earliest: at(10), Latest: at(10)}, "is ignored, since --at is given"},
	} {
		spec, notices, err := read(tt.directives, tt.in)
		if err != nil {
			t.Errorf("%s with %+v: %v", tt.directives, tt.in, err)
			continue
		}
		if diff := cmp.Diff(tt.want, spec.Window); diff != "" || !strings.Contains(strings.Join(notices, "\n"), tt.notice) {
			t.Errorf("%s with %+v: notices %q, and the window differs by %s", tt.directives, tt.in, notices, diff)
		}
		if spec.Script != nil && len(spec.Script.Directives) > 0 {
			t.Errorf("%s: Slurm would be given %v as well", tt.directives, spec.Script.Directives)
		}
	}
}

func TestAScriptsDeadlineIsTriedForAsUnderSbatch(t *testing.T) {
	if spec, _, err := read("-t 60 --deadline=tomorrow", client.JobSpec{}); err != nil || !spec.BestEffort {
		t.Errorf("got %+v, %v; want best effort", spec, err)
	}
	// With no time limit only Slurm can tell whether the job would end in time.
	if spec, _, err := read("--deadline=tomorrow", client.JobSpec{}); err != nil || spec.Window.Timed() || len(spec.Script.Directives) != 1 {
		t.Errorf("got %+v, %v; want the directive passed on", spec, err)
	}
}

func TestBadTimesNameThePlaceAndTheCause(t *testing.T) {
	type flags = client.JobSpec
	for _, tt := range []struct {
		directives string
		in         flags
		want       string
	}{
		{"-t 60", flags{At: at(7), Zone: "Europe/Oslo"}, "--at '2027-03-27 08:00' is in the past: it is now 2027-03-27 09:00:00 CET"},
		{"-t 61", flags{By: at(9)}, "is shorter than --time 1h1m"},
		{"-t 0", flags{At: at(9)}, "--at needs a time limit"},
		{"-t 60", flags{At: at(9), Confidence: 95}, "--confidence 95: want a chance below 1"},
		{"-t 60", flags{At: at(9), EveryS: -1}, "--every: want 1m to"},
		{"-t 60", flags{By: at(18), EveryS: 3600}, "--every 1h with --by leaves a window shorter"},
		{"-t 60", flags{At: at(9), Zone: "../etc/passwd"}, "no such time zone"},
		{"", flags{Key: "a\n0"}, "idempotency_key"},
		{"-t 60 --deadline=now+59minutes", flags{}, "job.sbatch: --deadline=now+59minutes is too soon for a job of 1h"},
		{"--begin=2027-03-28T02:30", flags{Zone: "Europe/Oslo"}, "job.sbatch: --begin=2027-03-28T02:30: the clocks of Europe/Oslo skip"},
	} {
		_, _, err := read(tt.directives, tt.in)
		if _, invalid := errors.AsType[*model.InvalidError](err); !invalid || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s with %+v: got %v, want %q", tt.directives, tt.in, err, tt.want)
		}
	}
}

func TestABookingsCoresAreAWidth(t *testing.T) {
	for _, tt := range []struct {
		in   client.JobSpec
		want model.Request
	}{
		{client.JobSpec{Cores: 36}, model.Request{Tasks: 36, CoresPerTask: 1, Time: time.Hour}},
		{client.JobSpec{Cores: 36, Nodes: 2}, model.Request{Nodes: 2, CoresPerTask: 18, Time: time.Hour}},
	} {
		tt.in.SubmitDir, tt.in.TimeS = "/", 3600
		if b, err := ReadBooking(tt.in, sites, now); err != nil || b.Base.Request != tt.want || !b.Base.Hold {
			t.Errorf("%+v: got %+v, %v", tt.in, b, err)
		}
	}
}

func TestAnOfferIsWordedAsFlags(t *testing.T) {
	in := client.JobSpec{SubmitDir: "/", Zone: "Europe/Oslo"}
	hour := model.Request{Time: time.Hour}
	twice := time.Date(2027, 10, 31, 0, 30, 0, 0, time.UTC)
	for _, tt := range []struct {
		change         model.Change
		asked, offered model.Spec
		want           string
	}{
		{model.Later, model.Spec{}, model.Spec{Window: model.Window{Earliest: at(10), Latest: at(10)}}, "--at '2027-03-27 11:00'"},
		{model.Later, model.Spec{}, model.Spec{Window: model.Window{Earliest: twice, Latest: twice}}, "--at 2027-10-31T02:30:00+02:00"},
		{model.Later, model.Spec{}, model.Spec{Request: hour, Window: model.Window{Latest: at(10)}}, "--by '2027-03-27 12:00'"},
		{model.Narrower, model.Spec{Request: model.Request{Tasks: 36}}, model.Spec{Request: model.Request{Tasks: 27}}, "--cores 27"},
		{model.Narrower, model.Spec{Request: model.Request{Nodes: 4, CoresPerTask: 8}}, model.Spec{Request: model.Request{Nodes: 3, CoresPerTask: 8}}, "--nodes 3 --cores 24"},
		{model.LowerOdds, model.Spec{}, model.Spec{Confidence: 0.6}, "--confidence 60%"},
	} {
		offer := model.Offer{Change: tt.change, Parts: []*model.Spec{&tt.offered}}
		if got := Difference(in, model.SlotOrder{Parts: []*model.Spec{&tt.asked}}, offer); got != tt.want {
			t.Errorf("got %s, want %s", got, tt.want)
		}
	}
}
