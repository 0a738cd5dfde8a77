package e2e

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// longestHarm is how long a thing stays frozen or dead: in a long soak, for longer than anything waits for it.
func longestHarm() time.Duration { return min(*soakFor/8, 40*time.Second) }

func (s *soak) note(harm string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.harms[harm]++
}

// hurt kills some processes, or freezes them for a while.
func (s *soak) hurt(dice *rand.Rand, what string, mayKill bool, pids ...int) {
	signal := func(sig syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, sig) // it may have just ended
		}
	}
	switch kill := dice.IntN(2) == 0; {
	case len(pids) == 0:
	case kill && mayKill:
		s.note(what + " killed")
		signal(syscall.SIGKILL)
	default:
		s.note(what + " frozen")
		signal(syscall.SIGSTOP)
		rest(context.Background(), dice, longestHarm())
		signal(syscall.SIGCONT)
	}
}

func (s *soak) harmBroker(dice *rand.Rand) {
	broker, err := s.client().Broker(s.tb.Context())
	s.mu.Lock()
	spared := s.spared
	s.mu.Unlock()
	if err == nil && (!spared || dice.IntN(4) == 0) {
		s.hurt(dice, "broker", !spared, broker.PID)
	}
	rest(context.Background(), dice, longestHarm())
}

func (s *soak) harmSite(o *outpost, dice *rand.Rand) {
	switch dice.IntN(7) {
	case 0:
		s.hurt(dice, "ssh", true, commandsWith(o.login.SSHConfig, o.login.Host)...)
	case 1:
		s.note("login node cut off")
		o.login.Cut(s.tb)
		rest(context.Background(), dice, longestHarm())
		o.login.Restore(s.tb)
	case 2:
		s.note("controller frozen")
		s.blur(o)
		o.cluster.Freeze(s.tb)
		rest(context.Background(), dice, longestHarm())
		o.cluster.Thaw(s.tb)
	case 3:
		s.note("controller killed")
		s.blur(o)
		o.cluster.KillController(s.tb)
		rest(context.Background(), dice, longestHarm())
		o.cluster.StartController(s.tb)
	default:
		if pilots := o.pilots(); len(pilots) > 0 {
			s.blur(o)
			s.hurt(dice, "pilot", true, pilots[dice.IntN(len(pilots))])
		}
	}
	rest(context.Background(), dice, longestHarm())
}

// stateLag is how much of its past a controller that is killed can lose.
const stateLag = 6 * time.Second

// blur notes a harm after which a scheduler may record the ends of its jobs late.
func (s *soak) blur(o *outpost) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blurs[o] = append(s.blurs[o], int(time.Now().Add(-stateLag).Unix()))
}

// administer puts nodes back in service. A controller that has lost its past launches a job twice, and drains the node for that.
func (s *soak) administer() {
	for _, o := range s.sites {
		if drained, _ := o.cluster.Command("sinfo", "--noheader", "--states=drain,down", "--format=%N").Output(); len(drained) > 0 {
			if o.cluster.Command("scontrol", "update", "state=resume", "nodename="+strings.Fields(string(drained))[0]).Run() == nil {
				s.note("node drained by Slurm")
			}
		}
	}
}

func (o *outpost) pilots() []int { return commandsWith(o.login.Home, "\x00pilot\x00") }

// commandsWith returns the processes whose command lines hold all of the parts. One of them must be a path that only this
// test knows.
func commandsWith(parts ...string) (pids []int) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
next:
	for _, path := range lines {
		line, _ := os.ReadFile(path)
		for _, part := range parts {
			if !strings.Contains(string(line), part) {
				continue next
			}
		}
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path))); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
