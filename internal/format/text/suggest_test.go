package text

import "testing"

func TestSuggest(t *testing.T) {
	known := []string{"time", "tmp", "nodes", "partition", "cpus-per-task", "cpus-per-gpu", "n"}
	for word, want := range map[string]string{
		"itme":          "time",
		"TIME":          "time",
		"tme":           "time", // as near to tmp, which comes later
		"node":          "nodes",
		"partiton":      "partition",
		"cpus_per_task": "cpus-per-task",
		"cpu-per-gpu":   "cpus-per-gpu",
		"banana":        "",
		"x":             "",
		"":              "",
	} {
		if got := Suggest(word, known); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}
