package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// BenchmarkTenThousandTasks times all of "berth run --array" on two cores, beside other ways of starting as
// many processes. On Slurm the array runs in a slot whose pilot has started.
func BenchmarkTenThousandTasks(b *testing.B) {
	testbed.Require(b, "parallel")
	here := newUser(b)
	here.configure(settings{Name: "desk", Kind: "local", Cores: 2})
	here.ok("run", "--", "true")
	far, _ := newField(b, 1)
	slot := far.book("--cores", "2", "--time", "30m").ID
	far.ok("run", "--slot", slot, "--", "true")
	defer far.ok("cancel", slot)

	shell := func(line string) func() { return func() { must(b, exec.Command("sh", "-c", line).Run()) } }
	ways := []struct {
		name string
		run  func()
		took time.Duration
	}{
		{name: "xargs", run: shell("seq 10000 | xargs -P2 -I{} /bin/true")},
		{name: "local", run: func() { here.ok("run", "--array", "1-10000", "--", "/bin/true") }},
		{name: "slurm", run: func() { far.ok("run", "--slot", slot, "--array", "1-10000", "--", "/bin/true") }},
		{name: "parallel", run: shell("seq 10000 | parallel --will-cite -j2 /bin/true")},
	}
	for b.Loop() {
		for i := range ways {
			ways[i].took += timed(ways[i].run)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perLoop(b, ways[0].took), "xargs-ms")
	for _, way := range ways[1:] {
		b.ReportMetric(float64(way.took)/float64(ways[0].took), way.name+"/xargs")
	}
}

// brokerPeak returns the most memory that the user's broker has had.
func (u *user) brokerPeak() float64 {
	broker, err := u.client().Broker(u.tb.Context())
	must(u.tb, err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", broker.PID))
	must(u.tb, err)
	return megabytes(u.tb, string(status), "VmHWM")
}

// BenchmarkMillionTasks times whole commands on an array of a million tasks that is queued at a full cluster.
func BenchmarkMillionTasks(b *testing.B) {
	u, f := newField(b, 1)
	u.ok("run", "--", "true") // the first job uploads the pilot
	f.fill()
	var submit, show, cancel time.Duration
	for b.Loop() {
		var id string
		submit += timed(func() { id = u.submit("--array", "1-1000000", "--", "/bin/true") })
		show += timed(func() { u.ok("show", id) })
		cancel += timed(func() { u.ok("cancel", id) })
		u.exits(125, "wait", id)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perLoop(b, submit), "submit-ms")
	b.ReportMetric(perLoop(b, show), "show-ms")
	b.ReportMetric(perLoop(b, cancel), "cancel-ms")
	b.ReportMetric(u.brokerPeak(), "broker-MB")
}

// BenchmarkSubmitBehindMany times a submission through the API that has to wait in the broker, with no
// other job waiting there and with 100,000.
func BenchmarkSubmitBehindMany(b *testing.B) {
	const many, clients, samples = 100_000, 50, 200
	u, f := newField(b, 1, func(s *settings) { s.MaxBids = 1 })
	f.fill()
	first := u.submit("--", "true")
	defer u.ok("cancel", first)
	c := u.client()
	submit := func() string {
		sub, err := c.Submit(b.Context(), client.JobSpec{Command: []string{"true"}, SubmitDir: u.dir})
		if err != nil {
			b.Error(err)
		}
		return sub.ID
	}
	sample := func() (total time.Duration) {
		for range samples {
			var id string
			total += timed(func() { id = submit() })
			_, err := c.Cancel(b.Context(), id)
			must(b, err)
		}
		return total / samples
	}

	alone := sample()
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			for range many / clients {
				submit()
			}
		})
	}
	wg.Wait()
	var behind time.Duration
	for b.Loop() {
		behind += sample()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone.Seconds()*1000, "alone-ms")
	b.ReportMetric(perLoop(b, behind)/(alone.Seconds()*1000), "behind/alone")
	b.ReportMetric(u.brokerPeak(), "broker-MB")
}
