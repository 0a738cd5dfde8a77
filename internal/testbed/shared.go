package testbed

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// shared has the clusters that this process's tests use in turn, which saves seconds on each.
var shared struct {
	sync.Mutex
	slots []*sharedSlot
}

type sharedSlot struct {
	cluster *Cluster // nil until it is needed, and after a test has broken it
	lent    bool
}

// Main runs the tests and then stops the shared clusters. It returns the code to exit with.
func Main(m *testing.M) int {
	code := m.Run()
	os.RemoveAll(built.dir)
	sharedPostgres.close()
	shared.Lock()
	defer shared.Unlock()
	err := inParallel(shared.slots, func(_ int, s *sharedSlot) error {
		if s.cluster == nil {
			return nil
		}
		return s.cluster.Close()
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		return max(code, 1)
	}
	return code
}

// Clusters returns the first n of the shared clusters c1, c2, c3, ..., which have 2, 3, 4, 2, ...
// nodes. At the end of the test they are made healthy and empty again. Parallel tests need
// [NewCluster] instead.
func Clusters(tb testing.TB, n int) []*Cluster {
	tb.Helper()
	requireSlurm(tb)
	shared.Lock()
	defer shared.Unlock()
	for len(shared.slots) < n {
		shared.slots = append(shared.slots, new(sharedSlot))
	}
	must(tb, inParallel(shared.slots[:n], func(i int, s *sharedSlot) (err error) {
		if s.cluster == nil {
			s.cluster, err = startCluster(Options{Name: fmt.Sprint("c", i+1), Nodes: 2 + i%3})
		}
		return err
	}))

	var clusters []*Cluster
	var borrowed []*sharedSlot
	for _, s := range shared.slots[:n] {
		clusters = append(clusters, s.cluster)
		if !s.lent { // or else this test, or its parent, has asked before
			s.lent = true
			s.cluster.uncounted.Store(int64(s.cluster.accepted()))
			borrowed = append(borrowed, s)
		}
	}
	tb.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		must(tb, inParallel(borrowed, func(_ int, s *sharedSlot) error { return s.takeBack() }))
	})
	return clusters
}

func (s *sharedSlot) takeBack() error {
	s.lent = false
	err := s.cluster.reset()
	if err != nil {
		// The next test gets a new cluster, rather than this one's failure.
		err = errors.Join(fmt.Errorf("reset cluster %s: %w", s.cluster.Name, err), s.cluster.destroy())
		s.cluster = nil
	}
	return err
}

// reset undoes outages, jobs, reservations, closed partitions and drained nodes.
func (c *Cluster) reset() error {
	revive := c.startController
	if c.controller.running() {
		revive = c.thaw
	}
	if err := revive(); err != nil {
		return err
	}
	if err := c.drain(); err != nil {
		return err
	}
	repairs := [][]string{{"update", "PartitionName=batch", "State=UP"}, {"update", "PartitionName=debug", "State=UP"}}
	reservations, err := c.output("scontrol", "--oneliner", "show", "reservations")
	if err != nil {
		return err
	}
	for word := range strings.FieldsSeq(reservations) {
		if strings.HasPrefix(word, "ReservationName=") {
			repairs = append(repairs, []string{"delete", word})
		}
	}
	for _, args := range repairs {
		if _, err := c.output("scontrol", args...); err != nil {
			return err
		}
	}
	for i, node := range c.Nodes {
		err := c.slurmds[i].awaitReady(func() bool {
			if c.idle(node) {
				return true
			}
			_, _ = c.output("scontrol", "update", "NodeName="+node, "State=RESUME") // refused unless it is down or drained
			return false
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func inParallel(slots []*sharedSlot, do func(int, *sharedSlot) error) error {
	errs := make([]error, len(slots))
	var wg sync.WaitGroup
	for i, s := range slots {
		wg.Go(func() { errs[i] = do(i, s) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
