package forecast

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// loop is b.Loop that also reports CPU time, which means more on a busy machine.
func loop(b *testing.B, op func()) {
	b.Helper()
	cpu := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := cpu()
	for b.Loop() {
		op()
	}
	b.ReportMetric(float64(cpu()-before)/1000/float64(b.N), "cpu-µs/op")
}

// BenchmarkSite has so many jobs running, and as many waiting.
func BenchmarkSite(b *testing.B) {
	for _, n := range []int{10, 1000, maxJobs - 1} {
		s, l := crowded(n)
		s.Learn(steady(1000, wideWaits))
		b.Run(fmt.Sprint("forecast/", n), func(b *testing.B) {
			loop(b, func() { s.Forecast(t0, ask(16, time.Hour)).Bound() })
		})
		b.Run(fmt.Sprint("listing/", n), func(b *testing.B) {
			loop(b, func() { s.Observe(t0, l) })
		})
		now, dice := t0, random(1)
		b.Run(fmt.Sprint("learn/", n), func(b *testing.B) {
			loop(b, func() {
				const key = 1 << 40
				now = now.Add(time.Hour) // so that every job is a lesson
				s.listedAt = now.Unix()
				s.Submitted(now, key, ask(16, time.Hour))
				s.Started(now.Add(time.Second<<(dice.next()%12)), key) // a wait that can't be foreseen costs the most
				s.Left(now.Add(time.Hour), key)
			})
		})
	}
}

// BenchmarkFullestSite reports the memory of a site that has reached every one of its limits.
func BenchmarkFullestSite(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	for b.Loop() {
		before := heap()
		s := fullest()
		b.ReportMetric(heap()-before, "MB-live")
		b.ReportMetric(float64(len(marshal(b, s)))/1e6, "MB-saved")
	}
}
