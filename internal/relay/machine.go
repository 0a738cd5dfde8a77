package relay

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/model"
)

// Machine is the relay's own machine, as a site that Berth schedules.
type Machine struct {
	// Name keeps its queue apart from others in the workdir. If it is empty the machine's own name does,
	// since several may share a home folder.
	Name  string
	Cores int // 0 for all
}

func (r *Relay) queue(m Machine) machine.Queue {
	return machine.Queue{Dir: filepath.Join(r.info.Workdir, "queue-"+cmp.Or(m.Name, machine.Name())), Cores: cmp.Or(m.Cores, runtime.NumCPU())}
}

// Inspect returns what the machine has.
var Inspect = define("inspect", fileTimeout, func(_ context.Context, r *Relay, m Machine) (model.Shape, error) {
	return machine.Shape(r.queue(m).Cores), nil
})

// List lists the machine's jobs and its free capacity.
var List = define("list", fileTimeout, func(_ context.Context, r *Relay, m Machine) (machine.Listing, error) {
	return r.queue(m).List()
})

// Submission is a job for a machine. If it names no berth program, the relay's own serves.
type Submission struct {
	Machine Machine
	Job     machine.Job
}

// Submit queues or books a job, and returns its ticket's number.
var Submit = define("submit", fileTimeout, func(_ context.Context, r *Relay, s Submission) (number int, err error) {
	if s.Job.Self == "" {
		if s.Job.Self, err = os.Executable(); err != nil {
			return 0, model.Faultf(model.FaultRefused, "find the berth program: %v", err)
		}
	}
	return r.queue(s.Machine).Submit(s.Job)
})

// Ticket is a submission at a machine. Commit goes by its tag, and Cancel by its number.
type Ticket struct {
	Machine Machine
	Tag     string
	Number  int
}

// Commit makes a tentative booking firm.
var Commit = define("commit", fileTimeout, func(_ context.Context, r *Relay, t Ticket) (None, error) {
	return false, r.queue(t.Machine).Commit(t.Tag)
})

// Cancel removes a submission.
var Cancel = define("cancel", fileTimeout, func(_ context.Context, r *Relay, t Ticket) (None, error) {
	return false, r.queue(t.Machine).Cancel(t.Number)
})

// Guarding is a lease, which is to run Expire once it has been forgotten for Idle.
type Guarding struct {
	Lease  string
	Idle   time.Duration
	Expire string
	Env    []string
}

// Guard renews a lease.
var Guard = define("guard", fileTimeout, func(_ context.Context, r *Relay, g Guarding) (None, error) {
	self, err := os.Executable()
	if err != nil {
		return false, err
	}
	return false, r.queue(Machine{}).Guard(g.Lease, g.Idle, g.Expire, self, r.info.Env.With(g.Env...))
})
