package sim

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/batch"
)

// cpuTime counts every thread of the process, the garbage collector's too.
func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// rate returns the jobs that are simulated in each CPU-second.
func rate(b *testing.B, setup Setup, policy model.Policy) float64 {
	b.Helper()
	before := cpuTime(b)
	jobs := len(run(b, setup, policy))
	return float64(jobs) / (cpuTime(b) - before).Seconds()
}

func benchmarkRate(b *testing.B, setup Setup, policy model.Policy) {
	b.Helper()
	b.ReportAllocs()
	var sum float64
	for b.Loop() {
		sum += rate(b, setup, policy)
	}
	b.ReportMetric(sum/float64(b.N), "jobs/cpu-s")
}

func BenchmarkOwnJobs(b *testing.B) {
	for _, name := range []string{kth, ctc, sdsc} {
		logs := load(b, 0, name)
		for _, d := range []batch.Discipline{batch.FCFS, batch.EASY, batch.Conservative} {
			b.Run(fmt.Sprintf("%s/%s", name, d), func(b *testing.B) { benchmarkRate(b, replay(logs, d), model.Isolated) })
		}
	}
}

func BenchmarkBrokeredJobs(b *testing.B) {
	for name, set := range map[string][]string{"mixed": mixed, "busy": busy} {
		setup := replay(load(b, 100, set...), batch.EASY)
		for _, policy := range model.Policies[1:] {
			b.Run(fmt.Sprintf("%s/%s", name, policy), func(b *testing.B) { benchmarkRate(b, setup, policy) })
		}
	}
}

// BenchmarkTenTimesTheJobs reports how many times as long they take.
func BenchmarkTenTimesTheJobs(b *testing.B) {
	for policy, jobs := range map[model.Policy]int{model.Isolated: 25_000, model.Race: 2_500} {
		b.Run(string(policy), func(b *testing.B) {
			few, many := syntheticSetup(4, jobs), syntheticSetup(4, 10*jobs)
			var sum float64
			for b.Loop() {
				sum += 10 * rate(b, few, policy) / rate(b, many, policy)
			}
			b.ReportMetric(sum/float64(b.N), "times")
		})
	}
}

// syntheticSetup returns sites of 128 cores that are each offered 70% of their capacity.
func syntheticSetup(sites, jobs int) Setup {
	setup := Setup{Strategy: model.DefaultStrategy(), Seed: 1}
	for i := range sites {
		setup.Sites = append(setup.Sites, Site{Name: fmt.Sprint("site", i), Cores: 128, Discipline: batch.EASY, Poll: DefaultPoll})
		setup.Workloads = append(setup.Workloads, Workload{Home: i, Jobs: Synthetic(jobs, 128, 0.7, uint64(i)), Brokered: 1})
	}
	return setup
}
