package joblog

import (
	"os"
	"path/filepath"
	"testing"
)

func trace(tb testing.TB, name string) string {
	tb.Helper()
	corpus := os.Getenv("BERTH_CORPUS")
	if corpus == "" {
		tb.Skip("BERTH_CORPUS is not set")
	}
	return filepath.Join(corpus, "traces", name+".swf.gz")
}

func TestLoadKeepsTheJobsThatOtherSimulatorsKeep(t *testing.T) {
	for name, want := range map[string]int{"KTH-SP2-1996": 28481, "CTC-SP2-1996": 77199, "SDSC-BLUE-2000": 232536} {
		log, err := Load(trace(t, name), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if log.Name != name || len(log.Jobs) != want || log.BadLineCount != 0 {
			t.Errorf("%s: got %d jobs of %s and bad lines %v, want %d jobs", name, len(log.Jobs), log.Name, log.BadLines, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	path, jobs := trace(b, "SDSC-BLUE-2000"), 0
	b.ReportAllocs()
	for b.Loop() {
		log, err := Load(path, Options{})
		if err != nil {
			b.Fatal(err)
		}
		jobs += len(log.Jobs)
	}
	b.ReportMetric(float64(jobs)/b.Elapsed().Seconds(), "jobs/s")
}
