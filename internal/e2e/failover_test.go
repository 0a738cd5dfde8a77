package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// pair is two servers on one PostgreSQL, with a user who keeps submitting through whichever stands by.
type pair struct {
	tb              testing.TB
	db              *testbed.Postgres
	leader, standby *server
	token, marks    string

	door  atomic.Pointer[client.Client]
	mu    sync.Mutex
	acked map[string]string // the mark of each job
	stop  func()
}

func newPair(tb testing.TB) *pair {
	tb.Helper()
	p := &pair{tb: tb, db: testbed.NewPostgres(tb), marks: tb.TempDir(), acked: map[string]string{}}
	site, files := settings{Name: "desk", Kind: "local", Cores: 4, OpenTo: []string{"ann"}, Workdir: tb.TempDir()}, tb.TempDir()
	start := func() *server {
		u := newUser(tb)
		u.more, u.env = "files: '"+files+"'", append(u.env, "BERTH_DATABASE="+p.db.URL)
		u.configure(site)
		return u.serve(testbed.Address(tb))
	}
	p.leader = start()
	p.token = p.leader.token("ann")
	p.standby = start()
	p.door.Store(p.client(p.standby))

	ctx, cancel := context.WithCancel(context.Background())
	var load sync.WaitGroup
	for worker := range 3 {
		load.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				p.run(ctx, fmt.Sprint(worker, "-", n))
			}
		})
	}
	p.stop = func() { cancel(); load.Wait() }
	tb.Cleanup(p.stop)
	p.awaitMore()
	return p
}

func (p *pair) client(s *server) *client.Client {
	c, err := client.Remote(client.Server{URL: s.url(), Token: client.StaticToken(p.token)})
	must(p.tb, err)
	return c
}

// run repeats a submission until it is acknowledged, and lets few jobs wait.
func (p *pair) run(ctx context.Context, mark string) {
	spec := client.JobSpec{Key: mark, Command: []string{"sh", "-c", `echo >>"$0"; sleep 0.3; echo done`, filepath.Join(p.marks, mark)}}
	for ctx.Err() == nil {
		sub, err := p.door.Load().Submit(ctx, spec)
		if err == nil {
			p.mu.Lock()
			p.acked[sub.ID] = mark
			p.mu.Unlock()
			patience, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			_, _ = p.door.Load().Wait(patience, sub.ID)
			cancel()
			return
		}
		if ctx.Err() == nil && !errors.Is(err, client.ErrUnavailable) && !errors.Is(err, client.ErrStopped) {
			p.tb.Errorf("a submission was refused: %v", err)
			return
		}
	}
}

func (p *pair) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.acked)
}

// awaitMore waits for more acknowledgements than can have been under way.
func (p *pair) awaitMore() {
	had := p.count()
	testbed.Eventually(p.tb, "more jobs to be taken", func() bool { return p.count() > had+3 })
}

// The faults. Each returns how long submissions were held up, and leaves the pair whole.

func (p *pair) outage(fault func()) time.Duration {
	fault()
	began := time.Now()
	p.awaitMore()
	return time.Since(began)
}

func (p *pair) settle() {
	testbed.Eventually(p.tb, "one to lead, and the other to forward", func() bool {
		if status, _ := p.standby.get("/healthz/leader", ""); status == 200 {
			p.leader, p.standby = p.standby, p.leader
		}
		leads, _ := p.leader.get("/healthz/leader", "")
		forwards, _ := p.standby.get("/api/v1/broker", p.token)
		return leads == 200 && forwards == 200
	})
	p.door.Store(p.client(p.standby))
	p.awaitMore()
}

func (p *pair) kill() time.Duration {
	took := p.outage(func() { must(p.tb, p.leader.process.Process.Kill()) })
	p.leader = p.leader.serve(p.leader.address)
	p.settle()
	return took
}

func (p *pair) freeze() time.Duration {
	took := p.outage(func() { must(p.tb, p.leader.process.Process.Signal(syscall.SIGSTOP)) })
	must(p.tb, p.leader.process.Process.Signal(syscall.SIGCONT))
	testbed.Eventually(p.tb, "the thawed leader to step down", func() bool { return strings.Contains(p.leader.process.stderr.String(), "no longer leading") })
	p.settle()
	return took
}

func (p *pair) restartDatabase() time.Duration {
	took := p.outage(func() { p.db.Restart(p.tb) })
	p.settle()
	return took
}

// judge goes by the marks that the jobs have left.
func (p *pair) judge() {
	p.stop()
	c, keys := p.door.Load(), []string{}
	for id, mark := range p.acked {
		var job client.Job
		testbed.Eventually(p.tb, id+" to end", func() bool {
			job, _ = c.Job(context.Background(), id)
			return job.State.Final()
		})
		var said strings.Builder
		_, _ = c.Logs(context.Background(), id, &said, client.LogOptions{})
		if keys = append(keys, mark); job.State != client.Succeeded || said.String() != "done\n" {
			p.tb.Errorf("%s is %s, and printed %q", id, job.State, &said)
		}
	}
	for _, mark := range keys {
		if runs, _ := os.ReadFile(filepath.Join(p.marks, mark)); len(runs) != 1 {
			p.tb.Errorf("%s ran %d times", mark, len(runs))
		}
	}
	if slices.Sort(keys); len(slices.Compact(keys)) != len(p.acked) {
		p.tb.Error("a key has two jobs")
	}
}

func TestNoJobIsLostOrRepeatedAsServersAndTheDatabaseFail(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	t.Logf("held up for %v by a kill, %v by a freeze and %v by the database", p.kill(), p.freeze(), p.restartDatabase())
	p.judge()
	p.standby.ok("stop")
}

// BenchmarkFailover reports the longest time from a fault until submissions are taken again.
func BenchmarkFailover(b *testing.B) {
	for name, fault := range map[string]func(*pair) time.Duration{"kill": (*pair).kill, "freeze": (*pair).freeze, "database": (*pair).restartDatabase} {
		b.Run(name, func(b *testing.B) {
			p, worst := newPair(b), time.Duration(0)
			for b.Loop() {
				worst = max(worst, fault(p))
			}
			p.judge()
			b.ReportMetric(worst.Seconds(), "worst-s")
		})
	}
}

// BenchmarkSubmissions has 64 clients submit over the network, each job with a key, to a cluster that is full.
func BenchmarkSubmissions(b *testing.B) {
	const clients = 64
	hammer := func(b *testing.B, total int, submit func(n int) error) {
		b.Helper()
		var next atomic.Int64
		var group sync.WaitGroup
		took := make([]time.Duration, total)
		b.ResetTimer()
		for range clients {
			group.Go(func() {
				for n := int(next.Add(1)) - 1; n < total; n = int(next.Add(1)) - 1 {
					began := time.Now()
					if err := submit(n); err != nil {
						b.Error(err)
						return
					}
					took[n] = time.Since(began)
				}
			})
		}
		group.Wait()
		b.StopTimer()
		slices.Sort(took)
		b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "jobs/s")
		b.ReportMetric(took[total*99/100].Seconds()*1000, "p99-ms")
	}
	for _, store := range []string{"sqlite", "postgres", "sbatch"} {
		b.Run(store, func(b *testing.B) {
			cluster := testbed.Clusters(b, 1)[0]
			defer cluster.Fill(b)()
			if store == "sbatch" {
				hammer(b, 2000, func(int) error { return cluster.Command("sbatch", "--output=/dev/null", "--wrap=true").Run() })
				return
			}
			u := newUser(b)
			if u.more = "limits: {rate: 100000}"; store == "postgres" {
				u.env = append(u.env, "BERTH_DATABASE="+testbed.Database(b))
			}
			u.configure(settings{Name: "c1", Kind: "slurm", OpenTo: []string{"*"}, Workdir: b.TempDir(), Env: map[string]string{"SLURM_CONF": cluster.Conf}})
			s := u.serve(testbed.Address(b))
			c, err := client.Remote(client.Server{URL: s.url(), Token: client.StaticToken(s.token("ann"))})
			must(b, err)
			u.ok("site", "list")
			hammer(b, 20_000, func(n int) error {
				_, err := c.Submit(context.Background(), client.JobSpec{Command: []string{"true"}, Key: fmt.Sprint(n)})
				return err
			})
		})
	}
}
