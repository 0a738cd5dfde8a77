package jobfile

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

// TestCorpus reads headers from public scripts, which are kept outside the repository, and compares
// them with the labels in expected.tsv.
func TestCorpus(t *testing.T) {
	root := os.Getenv("BERTH_CORPUS")
	if root == "" {
		t.Skip("BERTH_CORPUS is not set")
	}
	load := func(t *testing.T, name string) string {
		t.Helper()
		data, err := os.ReadFile(filepath.Join(root, "scripts", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	rows := strings.Split(strings.TrimSpace(load(t, "expected.tsv")), "\n")
	columns := strings.Split(rows[0], "\t")
	for _, row := range rows[1:] {
		labels := strings.Split(row, "\t")
		name := labels[0]
		t.Run(name, func(t *testing.T) {
			source := load(t, name)
			kinds := map[string]string{"sge": "gridengine", "condor": "htcondor"}
			if got, want := mustRead(t, name, source).Format, cmp.Or(kinds[labels[1]], labels[1]); got != want {
				t.Errorf("format = %s, want %s", got, want)
			}
			facts := totals(mustRead(t, name, source))
			for i, want := range labels {
				if got, ok := facts[columns[i]]; ok && want != "?" && got != want {
					t.Errorf("%s = %s, want %s", columns[i], got, want)
				}
			}
		})
	}
}

// totals sums up a job as expected.tsv does.
func totals(f *batch.File) map[string]string {
	components := f.Components
	if components == nil {
		components = []model.Request{f.Spec.Request}
	}
	var nodes, cores, gpus int
	var memory int64
	var limit time.Duration
	for _, r := range components {
		nodes += r.MinNodes()
		cores += r.TotalCores()
		gpus += r.TotalGPUs()
		memory += r.TotalMemory()
		limit = max(limit, r.Time)
	}
	ifStated := func(n int64) string {
		if n == 0 {
			return "-"
		}
		return strconv.FormatInt(n, 10)
	}
	walltime := ifStated(int64(limit / time.Second))
	if limit == model.Unlimited {
		walltime = "unlimited"
	}
	return map[string]string{
		"nodes":              strconv.Itoa(nodes),
		"total_cores":        strconv.Itoa(cores),
		"walltime_s":         walltime,
		"total_memory_bytes": ifStated(memory),
		"gpus":               strconv.Itoa(gpus),
		"array_tasks":        strconv.Itoa(f.Tasks),
	}
}
