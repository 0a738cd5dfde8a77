package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func perLoop(b *testing.B, total time.Duration) float64 {
	b.Helper()
	return total.Seconds() * 1000 / float64(b.N)
}

// BenchmarkStart times the way from a submission to the script's first command on an idle cluster:
// with sbatch on the cluster itself, and with berth run through ssh.
func BenchmarkStart(b *testing.B) {
	for _, broker := range []string{"up", "stopped"} {
		b.Run("broker="+broker, func(b *testing.B) {
			u, f := newField(b, 1, func(s *settings) { s.Poll = "" })
			script := u.write("job.sbatch", "#!/bin/sh\ndate +%s%N >"+filepath.Join(u.dir, "started")+"\n")
			u.ok("run", script) // the first job uploads the pilot

			native := func() { f[0].cluster.Run(b, "sbatch", script) }
			compareStarts(b, u, script, "sbatch", native, func() {
				if f.awaitEmptyQueues(); broker == "stopped" {
					u.ok("stop")
				}
			})
		})
	}
	b.Run("gridengine", benchmarkGridEngineStart)
	b.Run("htcondor", benchmarkHTCondorStart)
	b.Run("kubernetes", benchmarkKubernetesStart)
}

// compareStarts submits a script natively and with berth run, in turn. It writes the time in nanoseconds to the
// user's file "started". settle follows each run.
func compareStarts(b *testing.B, u *user, script, name string, native, settle func()) {
	b.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	untilStart := func(submit func()) time.Duration {
		u.write("started", "")
		// Schedulers start jobs once a second, so neither way may fall into step with that.
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
		submitted := time.Now()
		submit()
		u.awaitFile("started")
		settle()
		var nanoseconds int64
		_, err := fmt.Sscan(u.read("started"), &nanoseconds)
		must(b, err)
		return time.Unix(0, nanoseconds).Sub(submitted)
	}
	var bare, berth time.Duration
	for b.Loop() {
		bare += untilStart(native)
		berth += untilStart(func() { u.ok("run", script) })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perLoop(b, bare), name+"-ms")
	b.ReportMetric(perLoop(b, berth), "berth-ms")
	b.ReportMetric(float64(berth)/float64(bare), "berth/"+name)
}

// BenchmarkPromptness reports the longest that a job starts after its slot's time, and that losing bids outlast a start.
func BenchmarkPromptness(b *testing.B) {
	worst := func(b *testing.B, measure func() time.Duration) {
		b.Helper()
		var longest time.Duration
		for b.Loop() {
			longest = max(longest, measure())
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(longest.Seconds(), "worst-s")
	}
	b.Run("slot", func(b *testing.B) {
		u, f := newField(b, 3, queuesOnly)
		f[:2].fill()
		worst(b, func() time.Duration {
			slot := u.book("--at", "+10s", "--cores", "4", "--time", "5m", "--best-effort")
			defer u.release(slot.ID)
			return u.startOf(u.submit(timing("", "--slot", slot.ID)...)).Sub(*slot.Start)
		})
	})
	b.Run("losers", func(b *testing.B) { worst(b, func() time.Duration { return loseTwoBids(b) }) })
}

// BenchmarkRunHere times all of "berth run -- true" on the local site, beside starting the program.
func BenchmarkRunHere(b *testing.B) {
	u := newUser(b)
	u.ok("run", "--", "true")
	var bare, berth time.Duration
	for b.Loop() {
		began := time.Now()
		must(b, exec.Command("true").Run())
		between := time.Now()
		u.ok("run", "--", "true")
		bare, berth = bare+between.Sub(began), berth+time.Since(between)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perLoop(b, bare), "true-ms")
	b.ReportMetric(perLoop(b, berth), "berth-ms")
}

// BenchmarkMemory reports the resident memory of a broker with three sites once its jobs have ended,
// and that of a pilot that has copied 100 MB of output, with its peak.
func BenchmarkMemory(b *testing.B) {
	u, f := newField(b, 3)
	script := u.write("job.sbatch", `#!/bin/sh
#SBATCH --output=job.out --error=job.err
sleep 2; head -c 100000000 /dev/zero; sleep 2; cat /proc/$PPID/status >&2
`)
	var pilot, peak float64
	for b.Loop() {
		for _, o := range f {
			id := u.submit("--site", o.Name, script)
			u.ok("wait", id)
			pilot, peak = max(pilot, megabytes(b, u.read("job.err"), "VmRSS")), max(peak, megabytes(b, u.read("job.err"), "VmHWM"))
		}
	}
	broker, err := u.client().Broker(b.Context())
	must(b, err)
	time.Sleep(3 * time.Second) // so that it is idle
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", broker.PID))
	must(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(megabytes(b, string(status), "VmRSS"), "broker-MB")
	b.ReportMetric(pilot, "pilot-MB")
	b.ReportMetric(peak, "pilot-peak-MB")
}

// megabytes reads a size from the text of /proc/PID/status.
func megabytes(tb testing.TB, status, field string) (size float64) {
	tb.Helper()
	_, value, _ := strings.Cut(status, field+":")
	_, err := fmt.Sscan(value, &size)
	must(tb, err)
	return size * 1024 / 1e6
}
