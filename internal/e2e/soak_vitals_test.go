package e2e

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/testbed"
)

// vitals are the broker's goroutines, descriptors and megabytes of resident memory.
type vitals [3]float64

// vitals returns the broker's, unless it is frozen.
func (s *soak) vitals() (vitals, bool) {
	socket, err := s.paths().Socket()
	must(s.tb, err)
	c := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	reply, err := c.Get("http://berth/metrics")
	if err != nil {
		return vitals{}, false
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	return vitals{gauge(page, "go_goroutines"), gauge(page, "process_open_fds"), gauge(page, "process_resident_memory_bytes") / megabyte}, err == nil
}

// watchVitals spares the broker from half time on, and returns what it measures from then until ctx ends.
func (s *soak) watchVitals(ctx context.Context) (samples []vitals) {
	half, every := time.After(*soakFor/2), time.Tick(*soakFor/200)
	for {
		select {
		case <-ctx.Done():
			return samples
		case <-half:
			s.mu.Lock()
			s.spared, half = true, nil
			s.mu.Unlock()
		case <-every:
			if half != nil {
				continue
			}
			if v, ok := s.vitals(); ok {
				samples = append(samples, v)
			}
		}
	}
}

func gauge(page []byte, name string) float64 {
	_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(line, 64)
	return value
}

// judgeVitals compares the medians of the last two thirds of the samples, and what is left at rest. In the first third
// the broker warms up. A short soak has too few jobs for a leak to stand out from the load, so its margin is wide.
func (s *soak) judgeVitals(samples []vitals) {
	third, margin := len(samples)/3, 1.25
	if *soakFor < 10*time.Minute {
		margin = 3
	}
	if third == 0 {
		s.tb.Logf("the broker answered only %d times", len(samples))
		return
	}
	var resting vitals
	testbed.Eventually(s.tb, "the broker's vitals", func() (ok bool) {
		resting, ok = s.vitals()
		return ok
	})
	for i, name := range []string{"goroutines", "descriptors", "megabytes"} {
		median := func(of []vitals) float64 {
			return slices.SortedFunc(slices.Values(of), func(x, y vitals) int { return cmp.Compare(x[i], y[i]) })[len(of)/2][i]
		}
		before, after := median(samples[third:2*third]), median(samples[2*third:])
		if s.tb.Logf("%s: %.0f, then %.0f, and %.0f at rest", name, before, after, resting[i]); max(after, resting[i]) > before*margin || after == 0 {
			s.tb.Errorf("the broker's %s have grown", name)
		}
	}
}
