package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/testbed"
)

var (
	soakFor  = flag.Duration("soak", 45*time.Second, "how long the soak places work and does harm")
	soakSeed = flag.Uint64("soak-seed", 1, "the seed of its work and its harm")
)

// The limits of the soak's sites.
const (
	soakPoll    = 3 * time.Second
	soakMaxIdle = 15 * time.Second
	soakMaxBids = 5
)

// soak is a user with three clusters, on which everything is killed and frozen at random.
type soak struct {
	*user
	sites field

	mu     sync.Mutex
	orders []order
	harms  map[string]int
	blurs  map[*outpost][]int // in Unix seconds
	// spared is set while the broker is left to live, so that its growth shows.
	spared bool
}

// order is a job that the broker has acknowledged.
type order struct {
	id, name       string
	tasks, retries int
	cancelled      bool
}

// TestSoak places mixed work for a while and harms all that runs it. Then it judges from outside, by the marks
// that the jobs have left and by the schedulers' own records. The broker is killed in the first half only.
func TestSoak(t *testing.T) {
	t.Parallel()
	s := &soak{user: newUser(t), harms: map[string]int{}, blurs: map[*outpost][]int{}}
	for _, name := range []string{"alpha", "beta", "gamma"} {
		cluster := testbed.NewCluster(t, testbed.Options{Name: name, Nodes: 1, Extra: []string{"MinJobAge=86400"}})
		o := newOutpost(t, name, testbed.LoginOptions{Cluster: cluster})
		o.Poll, o.MaxIdle, o.MaxBids = soakPoll.String(), soakMaxIdle.String(), soakMaxBids
		o.wrap("squeue", `echo "$EPOCHREALTIME $PPID" >>~/listings; real "$@"`)
		s.sites = append(s.sites, o)
	}
	s.use(s.sites...)
	must(t, os.Mkdir(filepath.Join(s.dir, "marks"), 0o755))

	var busy, staff sync.WaitGroup
	t.Cleanup(staff.Wait)
	staff.Go(func() {
		for t.Context().Err() == nil {
			s.administer()
			select {
			case <-t.Context().Done():
			case <-time.After(soakPoll):
			}
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), *soakFor)
	defer cancel()
	repeat := func(stream uint64, meanRest time.Duration, do func(*rand.Rand)) {
		dice := rand.New(rand.NewPCG(*soakSeed, stream))
		busy.Go(func() {
			for ; ctx.Err() == nil; rest(ctx, dice, 2*meanRest) {
				do(dice)
			}
		})
	}
	repeat(1, 2*time.Second, s.placeWork)
	repeat(2, 15*time.Second, s.bookSlot)
	repeat(3, 8*time.Second, s.harmBroker)
	for i, o := range s.sites {
		repeat(uint64(4+i), 12*time.Second, func(dice *rand.Rand) { s.harmSite(o, dice) })
	}
	vitals := s.watchVitals(ctx)
	busy.Wait()

	s.judgeWork()
	s.judgeSites()
	s.judgeVitals(vitals)
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Logf("harm done: %v", s.harms)
}

// rest pauses for a random time, which is the harm or the pace of work and no wait for anything.
func rest(ctx context.Context, dice *rand.Rand, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(dice.Int64N(int64(longest)))):
	}
}

func (s *soak) placeWork(dice *rand.Rand) {
	switch dice.IntN(8) {
	case 0, 1:
		s.place(dice, 2+dice.IntN(30), "--array")
	case 2:
		s.place(dice, 1, "--pool", "shared", "--time", "1m")
	case 3:
		s.place(dice, 1, "--attended", "--time", "2m")
	default:
		s.place(dice, 1, "--cores", fmt.Sprint(1+dice.IntN(16)), "--time", "2m")
	}
}

func (s *soak) bookSlot(dice *rand.Rand) {
	at := time.Now().Add(10 * time.Second).Format(time.RFC3339)
	if slot := strings.TrimSpace(s.run("book", "--at", at, "--cores", "4", "--time", "1m", "--best-effort").stdout); slot != "" {
		s.place(dice, 1, "--slot", slot)
		s.place(dice, 8, "--slot", slot, "--array")
	}
}

// place submits a job whose every task marks its start and its end. A submission that fails promises nothing.
func (s *soak) place(dice *rand.Rand, tasks int, flags ...string) {
	o := order{name: fmt.Sprintf("%016x", dice.Uint64()), tasks: tasks, retries: dice.IntN(4) / 3, cancelled: dice.IntN(20) == 0}
	seconds := dice.IntN(8)
	if tasks > 1 {
		flags, seconds = append(flags, fmt.Sprint("1-", tasks)), 1
	}
	script := fmt.Sprintf(`echo start ${BERTH_TASK_ID:-1} >>"$0"; sleep %d; echo end ${BERTH_TASK_ID:-1} >>"$0"`, seconds)
	flags = append(flags, "--retries", fmt.Sprint(o.retries), "--", "sh", "-c", script, filepath.Join(s.dir, "marks", o.name))
	if o.id = strings.TrimSpace(s.run(append([]string{"submit"}, flags...)...).stdout); o.id != "" && o.cancelled {
		s.start("cancel", o.id)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orders = append(s.orders, o)
}
