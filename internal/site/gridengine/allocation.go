package gridengine

import (
	"cmp"
	"os"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/site/command"
	"github.com/berth/berth/internal/site/plain"
)

// warnedVariable is set for the pilot of a script that expects SIGUSR1.
const warnedVariable = "BERTH_WARNED"

// Allocation implements [pilot.Allocation] inside a Grid Engine job.
type Allocation struct {
	plain.Allocation
	warned bool
}

// Enter returns the allocation that this process is in.
func Enter() *Allocation {
	command.RestoreZone()
	a := &Allocation{plain.Allocation{Job: os.Getenv("JOB_ID"), Limited: true, Silent: true}, os.Getenv(warnedVariable) != ""}
	hostfile, _ := os.ReadFile(os.Getenv("PE_HOSTFILE")) // a job of one slot has none
	for line := range strings.Lines(string(hostfile)) {
		if f := strings.Fields(line); len(f) >= 2 {
			a.Add(f[0], command.Count(f[1]))
		}
	}
	if len(a.Hosts) == 0 {
		a.Add(cmp.Or(os.Getenv("HOSTNAME"), "localhost"), max(command.Count(os.Getenv("NSLOTS")), 1))
	}
	return a
}

// Interpret implements [pilot.Interpreter]. Grid Engine ends a job with SIGKILL alone. With -notify, SIGUSR2
// comes before that, and SIGUSR1 before a suspension, which would kill a job that does not expect it.
func (a *Allocation) Interpret(sig os.Signal) os.Signal {
	switch {
	case sig == syscall.SIGUSR2:
		return syscall.SIGTERM
	case sig == syscall.SIGUSR1 && !a.warned:
		return nil
	}
	return sig
}
