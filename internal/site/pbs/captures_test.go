package pbs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

func capture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(testbed.Corpus(t, "scheduler-output", "pbs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEveryCapturedDocumentIsRead(t *testing.T) {
	root := testbed.Corpus(t, "scheduler-output", "pbs")
	valid, _ := filepath.Glob(root + "/*.json")
	invalid, _ := filepath.Glob(root + "/invalid-json/*.json")
	if len(valid) == 0 || len(invalid) == 0 {
		t.Fatal("the captures are missing")
	}
	for _, path := range append(valid, invalid...) {
		text := capture(t, strings.TrimPrefix(path, root))
		s, err := readStatus(text)
		if err != nil || len(s.Jobs)+len(s.Queues)+len(s.Nodes) == 0 || len(s.Jobs) != strings.Count(text, `"job_state"`) {
			t.Errorf("%s: got %+v, %v", path, s, err)
		}
		for id, j := range s.Jobs {
			if phases[j.State] == model.PhaseUnclear || j.Queued != "" && j.Queued.time().IsZero() {
				t.Errorf("%s: %s is %+v", path, id, j)
			}
		}
	}
}

func TestWhatTheCapturesShow(t *testing.T) {
	read := func(name string) status {
		s, _ := readStatus(capture(t, name))
		return s
	}
	jobs := read("qstat-f-openpbs-23.06.json")
	if o := jobs.snapshot("").Others; len(o) != 1 || o[0].Ran != 16*time.Second || o[0].Limit != 5*time.Minute || o[0].Partition != "workq" {
		t.Errorf("the jobs are %+v", o)
	}
	desc := describe(read("qstat-Q-openpbs-23.06.json").Queues, read("pbsnodes-av-vnodes-2024.1.json").Nodes, identity{})
	if s := desc.Partitions[0].Shapes; len(s) != 1 || s[0].Count != 1 || s[0].Cores != 376 || s[0].Memory != (740393+741215)*model.MiB || desc.Load["workq"].FreeCores != 334 {
		t.Errorf("a host of three vnodes is %+v", desc)
	}
	byName := map[string]model.Partition{}
	for _, p := range describe(read("qstat-Q-f-2022.1.json").Queues, nil, identity{user: "user3"}).Partitions {
		byName[p.Name] = p
	}
	if p := byName["debug"]; p.MaxTime != time.Hour || p.MaxNodes != 2 || p.Closed != "" || byName["validation"].Closed == "" || byName["lustre_scaling"].Closed == "" {
		t.Errorf("the queues are %+v", byName)
	}

	all := readReservations(capture(t, "pbs_rstat-f.txt"))
	mine := usable(all, identity{"user1", []string{"group1"}}, 0)
	if len(all) != strings.Count(capture(t, "pbs_rstat.txt"), "user1@") || len(mine) == 0 || mine[0].Name != "S6703362" ||
		mine[0].Until.Sub(mine[0].From) != 4*time.Hour || usable(all, identity{user: "user9"}, 0) != nil {
		t.Errorf("of %d reservations, these are usable: %+v", len(all), mine)
	}
}

func TestTheCapturedMessagesAreUnderstood(t *testing.T) {
	for _, line := range strings.Split(strings.TrimSpace(capture(t, "messages.tsv")), "\n")[1:] {
		f := strings.Split(line, "\t")
		var ok bool
		switch text := f[3]; {
		case f[2] == "0":
			ok = jobID.MatchString(text)
		case strings.Contains(text, "CONFIRMED"):
			ok = !confirmed.MatchString(text)
		case strings.Contains(text, "job history"): // Berth never asks for it
			ok = failures.Classify(text) == model.FaultOther
		default:
			ok = gone.MatchString(text) != (failures.Classify(text) != model.FaultOther)
		}
		if !ok {
			t.Errorf("misread: %s", f[3])
		}
	}
}
