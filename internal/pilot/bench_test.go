package pilot

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/testbed"
	"github.com/berth/berth/internal/wire"
)

// BenchmarkRunner times a runner's whole process and xargs in turn, on 10,000 tasks in two lanes.
func BenchmarkRunner(b *testing.B) {
	const tasks = 10_000
	berth := testbed.Berth(b)
	var wall, cpu [2]time.Duration
	var peak float64
	for b.Loop() {
		box := runnerBox(b, tasks, 2)
		for i, cmd := range []*exec.Cmd{
			exec.Command(berth, "pilot", "local", string(box)),
			exec.Command("sh", "-c", "seq 10000 | xargs -P2 -I{} /bin/true"),
		} {
			began := time.Now()
			peak = max(peak, runWatched(b, cmd))
			wall[i] += time.Since(began)
			cpu[i] += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		if n := successes(b, box); n != tasks {
			b.Fatalf("%d tasks succeeded", n)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(wall[0].Seconds()/float64(b.N), "runner-s")
	b.ReportMetric(wall[1].Seconds()/float64(b.N), "xargs-s")
	b.ReportMetric(wall[0].Seconds()/wall[1].Seconds(), "wall-ratio")
	b.ReportMetric(cpu[0].Seconds()/cpu[1].Seconds(), "cpu-ratio")
	b.ReportMetric(peak, "peak-MB")
}

// BenchmarkWideRunner reports the peak memory of a runner that has a full range and a large node.
func BenchmarkWideRunner(b *testing.B) {
	berth := testbed.Berth(b)
	var peak float64
	for b.Loop() {
		box := runnerBox(b, 65_536, 128)
		if err := box.Recall(1, 15_000); err != nil { // it has reached its size by then
			b.Fatal(err)
		}
		peak = max(peak, runWatched(b, exec.Command(berth, "pilot", "local", string(box))))
	}
	b.ReportMetric(peak, "peak-MB")
}

// runWatched runs a command, and returns the most megabytes that it was seen to have had resident.
func runWatched(b *testing.B, cmd *exec.Cmd) (peak float64) {
	b.Helper()
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case err := <-done:
			if err != nil {
				b.Fatal(err)
			}
			return peak
		case <-tick:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			_, line, _ := strings.Cut(string(status), "VmHWM:")
			var kilobytes float64
			if _, err := fmt.Sscan(line, &kilobytes); err == nil {
				peak = kilobytes * 1024 / 1e6
			}
		}
	}
}

// runnerBox returns the folder of a runner that has been admitted, and granted so many of /bin/true.
func runnerBox(b *testing.B, tasks, lanes int) mailbox.Box {
	b.Helper()
	dir := b.TempDir()
	box := mailbox.Box(filepath.Join(dir, "tag"))
	share := wire.Share{Host: dir}
	for range lanes {
		share.Lanes = append(share.Lanes, pack.Portion{Node: "here", Tasks: 1, Cores: 1})
	}
	share.Nodes = share.Lanes[:1]
	err := box.Create(wire.Bid{Tag: "tag", Dir: dir, Guest: true}, nil)
	if err == nil {
		_, err = box.Admit(share)
	}
	if err == nil {
		err = box.Grant(wire.Grant{
			ID: 1, Command: wire.Command{Argv: []string{"/bin/true"}, Dir: dir},
			Array: &wire.Array{IDs: []model.IDRange{{First: 1, Last: tasks, Step: 1}}, Tasks: model.Tasks{{To: tasks}}},
		})
	}
	if err != nil {
		b.Fatal(err)
	}
	return box
}

func successes(b *testing.B, box mailbox.Box) (n int) {
	b.Helper()
	for news := (mailbox.News{More: true}); news.More; {
		var err error
		if news, err = box.Read(news.Cursor); err != nil {
			b.Fatal(err)
		}
		for _, r := range news.Records {
			for i := 0; r.Progress != nil && i < len(r.Progress.Done); i++ {
				if r.Progress.Done[i].Succeeded() {
					n++
				}
			}
		}
	}
	return n
}
