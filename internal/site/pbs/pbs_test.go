package pbs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
)

const tag = "berth-j1-b2-0123456789ab"

const oddJobs = `Welcome {back}
{
    "timestamp":1750000600,
    "Jobs":{
        "10.srv":{
            "Job_Name":007,
            "Job_Owner":"other@login",
            "job_state":"Q",
            "queue":"work",
            "qtime":"Sun Jun 15 15:06:40 2025",
            "Variable_List":{
                "F":"() { echo "a",
  b
}",
                "Q":"it\'s"
            },
            "Resource_List":{
                "ncpus":8,
                "walltime":"36:00:00"
            }
        },
        "9.srv":{
            "Job_Name":"` + tag + `",
            "Job_Owner":"me@login",
            "job_state":"Q",
            "comment":"Can Never Run: too few "ncpus""
        }
    }
}
Bye`

func TestAListingIsReadThoughItIsNoJSON(t *testing.T) {
	for _, text := range []string{oddJobs, strings.ReplaceAll(oddJobs, "\n", "\r\n")} {
		s, err := readStatus(text)
		got := s.snapshot("me")
		want := []model.Entry{{
			Handle: model.Handle{ID: "9.srv"}, Tag: tag, Phase: model.PhaseWaiting, State: "Q", Reason: `Can Never Run: too few "ncpus"`, Hopeless: true,
		}}
		if diff := cmp.Diff(want, got.Entries); err != nil || diff != "" || len(got.Others) != 1 {
			t.Fatalf("%v, %+v\n%s", err, got.Others, diff)
		}
		if o := got.Others[0]; o.Cores != 8 || o.Limit != 36*time.Hour || o.Waited != 10*time.Minute {
			t.Errorf("got %+v", o)
		}
	}
	for cut := 1; cut < strings.LastIndex(oddJobs, "}"); cut++ {
		if _, err := readStatus(oddJobs[:cut]); err == nil {
			t.Fatalf("a listing that was cut short was taken:\n%s", oddJobs[:cut])
		}
	}
}

// canned returns a driver whose commands print fixed answers, and a function that returns how they were called.
func canned(t *testing.T, answers map[string]string) (d *Driver, calls func() string) {
	t.Helper()
	dir := t.TempDir()
	for program, answer := range answers {
		script := "#!/bin/sh\necho \"${0##*/} $*\" >>" + dir + "/calls\n" + answer
		if err := os.WriteFile(filepath.Join(dir, program), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	l := link.New(dir, nil, nil)
	t.Cleanup(l.Close)
	return New(config.Site{Env: map[string]string{"PATH": dir + ":/usr/bin:/bin"}}, l), func() string {
		text, _ := os.ReadFile(dir + "/calls")
		return string(text)
	}
}

func TestQueuesGetTheirNodes(t *testing.T) {
	d, _ := canned(t, map[string]string{
		"qstat": `case $1 in -B) echo '{"timestamp":1,"pbs_version":"23.06","Server":{"s":{"default_queue":"route","resources_max":{"walltime":"24:00:00"}}}}' ;;
			-Q) echo '{"timestamp":1,"Queue":{"R5":{"enabled":"True"},"route":{"enabled":"True","route_destinations":"cpu,gpu@s"},
			"cpu":{"enabled":"True","from_route_only":"True","default_chunk":{"qlist":"c","ncpus":1}},"gpu":{"enabled":"True","resources_max":{"walltime":"01:00:00"}}}}' ;; esac`,
		"pbsnodes": `echo '{"timestamp":1,"nodes":{"a":{"state":"free","resources_available":{"ncpus":4,"mem":"1gb","qlist":"b,c"},"resources_assigned":{"ncpus":1}},
			"b":{"state":"free","resources_available":{"ncpus":4,"qlist":"b"}},"g":{"state":"offline","queue":"gpu","resources_available":{"ncpus":8,"ngpus":2}}}}'`,
		"pbs_rstat": "",
	})
	desc, err := d.Describe(t.Context())
	a := model.Shape{Count: 1, Names: []string{"a"}, Cores: 4, Memory: model.GiB}
	g := model.Shape{Count: 1, Names: []string{"g"}, Cores: 8, GPUs: map[string]int{"": 2}}
	want := []model.Partition{
		{Name: "cpu", Closed: "takes jobs only from a routing queue", MaxTime: 24 * time.Hour, Shapes: []model.Shape{a}},
		{Name: "gpu", MaxTime: time.Hour, Shapes: []model.Shape{g}},
		{Name: "route", Default: true, MaxTime: 24 * time.Hour, Shapes: []model.Shape{a, g}},
	}
	if diff := cmp.Diff(want, desc.Partitions); err != nil || diff != "" || desc.MayReserve || desc.Load["route"] != (model.PartitionLoad{Cores: 12, FreeCores: 3}) {
		t.Errorf("%v, %+v\n%s", err, desc.Load, diff)
	}
}

func TestAReservationIsUsedOnlyOnceItIsConfirmed(t *testing.T) {
	spec := &model.Spec{Request: model.Request{CoresPerTask: 4, Time: time.Hour}}
	for _, answer := range []string{"CONFIRMED", "UNCONFIRMED", "DENIED"} {
		d, calls := canned(t, map[string]string{
			"pbs_rsub": "echo R7.srv " + answer, "qsub": "echo 3 GB left; echo 12.srv", "pbs_rdel": "",
			"pbs_rstat": "printf 'Resv ID: R6.srv\nReserve_Name = other\n\nResv ID: R7.srv\nReserve_Name = " + tag + "\n'",
		})
		bid := &model.Bid{Tag: tag, Reserve: true, Begin: time.Date(2036, 1, 2, 3, 4, 0, 0, time.UTC), Place: model.Place{Folder: "/w", Dir: "/"}}
		h, err := d.Submit(t.Context(), bid, spec)
		want := "pbs_rstat -f\npbs_rdel R7.srv\n"
		if answer == "CONFIRMED" {
			want = "qsub -q R7 -r n -m n -k oed -l select=1:ncpus=4 -l walltime=01:00:00 -f -C  -N " + tag + " -V -S /bin/bash -j oe -o /w/pilot.log /w/pilot.sh\n"
			if err != nil || h.ID != "12.srv" {
				t.Errorf("got %v, %v", h, err)
			}
		} else if err == nil || !model.AsFault(err).IsRefusal() {
			t.Errorf("%s: got %#v", answer, err)
		}
		first, rest, _ := strings.Cut(calls(), "\n")
		if rest != want || !strings.HasPrefix(first, "pbs_rsub -N "+tag+" -R 20360102030") || !strings.HasSuffix(first, " -D 01:02:00 -m n -I -60 -l select=1:ncpus=4") {
			t.Errorf("%s: the calls were\n%s", answer, calls())
		}
	}
}

func TestAStoppedQueueHasNoFreeCores(t *testing.T) {
	queues := map[string]queue{"on": {Enabled: "True", Started: "True"}, "off": {Enabled: "True", Started: "False"}}
	got := describe(queues, map[string]vnode{"a": {State: "free", Available: values{"ncpus": "4"}}}, identity{}).Load
	if diff := cmp.Diff(model.Load{"on": {Cores: 4, FreeCores: 4}, "off": {Cores: 4}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAReservationsTimesMayBeUnknown(t *testing.T) {
	all := readReservations("Resv ID: R1.srv\nqueue = R1\nAuthorized_Users = me@login\nreserve_start = Today 10:00\n")
	if diff := cmp.Diff([]model.Reservation{{Name: "R1"}}, usable(all, identity{user: "me"}, time.Minute)); diff != "" {
		t.Error(diff)
	}
}
