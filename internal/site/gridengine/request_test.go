package gridengine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestARequestKeepsItsLayout(t *testing.T) {
	c := &cell{
		desc:     model.Description{Partitions: []model.Partition{{Name: "q", Shapes: []model.Shape{{Count: 9, Cores: 16}}}}},
		parallel: map[string][]environment{"q": {{"mpi", "$fill_up", 999}, {"smp", "$pe_slots", 999}, {"by8", "8", 32}}},
	}
	c.readComplexes("h_vmem h_vmem MEMORY <= YES YES 4G 0\ngpu g INT <= YES JOB 0 0\n")
	memory := func(n int64, per model.Per) model.Memory { return model.Memory{Bytes: n * model.GiB, Per: per} }
	for want, r := range map[string]model.Request{
		"-l h_rt=01:30:00":            {Time: 90 * time.Minute},
		"-pe smp 4 -l h_vmem=2048M":   {CoresPerTask: 4, Memory: memory(8, model.PerNode)},
		"-pe smp 6":                   {Tasks: 6},
		"-pe smp 16":                  {Exclusive: true},
		"-pe mpi 17":                  {Tasks: 17},
		"-pe mpi 40":                  {Tasks: 40},
		"-pe by8 24":                  {Tasks: 6, CoresPerTask: 4},
		"-pe by8 16 -l h_vmem=512M":   {Nodes: 2, TasksPerNode: 8, Memory: memory(4, model.PerNode)},
		"-l h_vmem=2048M":             {Memory: memory(1, model.PerCore)},
		"-pe smp 4 -l gpu=2":          {CoresPerTask: 4, GPUs: model.GPUs{Count: 2, Per: model.PerJob}},
		"refused: tasks may be split": {Tasks: 7, CoresPerTask: 3},
	} {
		got, err := c.resources(r, model.Target{Queue: model.Queue{Partition: "q"}}, &model.Spec{})
		if refused := strings.HasPrefix(want, "refused"); refused != (err != nil) || !refused && strings.Join(got, " ") != "-q q "+want {
			t.Errorf("%+v: got %q, %v; want %s", r, got, err, want)
		}
	}
	c.memory.fallback = "0"
	spec := &model.Spec{Script: &model.Script{Names: model.Names{Parallel: "mpi"}}}
	got, _ := c.resources(model.Request{Tasks: 4}, model.Target{Queue: model.Queue{Partition: "q"}, Exclude: []string{"a", "b"}}, spec)
	if want := "-q q -pe mpi 4 -l h_vmem=512M -l hostname=!(a|b)"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestAPilotFindsItsHostsAndItsZone(t *testing.T) {
	hostfile := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(hostfile, []byte("a 2 x.q@a UNDEFINED\nb 4 x.q@b UNDEFINED\na 1 y.q@a UNDEFINED\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"PE_HOSTFILE": hostfile, "TZ": "UTC0", "BERTH_TZ": "=JST-9"} {
		t.Setenv(name, value)
	}
	if hosts, cores := Enter().Nodes(); !slices.Equal(hosts, []string{"a", "b"}) || !slices.Equal(cores, []int{3, 4}) || os.Getenv("TZ") != "JST-9" {
		t.Errorf("got %v and %v, in the zone %q", hosts, cores, os.Getenv("TZ"))
	}
}
