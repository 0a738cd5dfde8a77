package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

// TestInspectCorpus inspects headers from public scripts, which are kept outside the repository, and
// compares the answers with the labels in expected.tsv.
func TestInspectCorpus(t *testing.T) {
	root := testbed.Corpus(t, "scripts")
	t.Setenv("BERTH_HOME", t.TempDir())
	table, err := os.ReadFile(filepath.Join(root, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	fields := map[string]string{
		"nodes": "nodes", "total_cores": "cores", "walltime_s": "time_s",
		"total_memory_bytes": "memory_bytes", "gpus": "gpus", "array_tasks": "tasks",
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")
	for _, row := range rows[1:] {
		labels := strings.Split(row, "\t")
		if labels[1] != "slurm" {
			continue
		}
		t.Run(labels[0], func(t *testing.T) {
			var got map[string]json.RawMessage
			out, err := exec.Command("berth", "inspect", "--json", filepath.Join(root, labels[0])).Output()
			if err != nil || json.Unmarshal(out, &got) != nil {
				t.Fatalf("%v: %s", err, out)
			}
			for i, column := range strings.Split(rows[0], "\t") {
				name, want := fields[column], labels[i]
				if want == "-" || want == "unlimited" {
					want = "null"
				}
				if name != "" && want != "?" && string(got[name]) != want {
					t.Errorf("%s = %s, want %s", name, got[name], want)
				}
			}
		})
	}
}
