// Package local makes this machine a site. Its jobs share the cores first come, first served.
package local

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

const partition = "default"

// Variables by which the driver tells a pilot of its allocation.
const (
	ticketVariable = "BERTH_LOCAL_TICKET"
	coresVariable  = "BERTH_LOCAL_CORES"
)

// Driver implements [site.Driver].
type Driver struct {
	queue queue
	cores int
	self  string
	env   []string

	mu sync.Mutex // held while a ticket is taken and its process started
}

// New returns a driver that hands out so many cores, and keeps its queue in dir. self is the
// berth program, and env is added to every job's environment.
func New(dir string, cores int, self string, env []string) *Driver {
	return &Driver{queue: queue(dir), cores: cores, self: self, env: env}
}

// Describe implements [site.Driver].
func (d *Driver) Describe(ctx context.Context) (model.Description, error) {
	shape := model.Shape{Count: 1, Names: []string{hostname()}, Cores: d.cores, Memory: platform.Memory(), Processor: platform.Processor()}
	shape.Arch, shape.OS = platform.System()
	snapshot, err := d.Snapshot(ctx, nil)
	return model.Description{
		Scheduler: "this machine", Endless: true,
		Partitions: []model.Partition{{
			Name: partition, Default: true,
			Shapes: []model.Shape{shape},
		}},
		Load: snapshot.Load,
	}, err
}

// Submit implements [site.Driver].
func (d *Driver) Submit(_ context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	number, err := d.start(bid, spec)
	if err != nil {
		return model.Handle{}, model.Faultf(model.FaultRefused, "start the pilot: %v", err)
	}
	return model.Handle{ID: strconv.Itoa(number)}, nil
}

func (d *Driver) start(bid *model.Bid, spec *model.Spec) (int, error) {
	cores := spec.Request.TotalCores()
	if spec.Request.Exclusive {
		cores = d.cores
	}
	number, lock, err := d.queue.take(cores, bid.Tag, bid.Begin)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	box := mailbox.Box(bid.Place.Folder)
	log, err := os.Create(box.Path(mailbox.PilotLog))
	if err != nil {
		return 0, err
	}
	defer log.Close()

	argv := []string{"/bin/bash", box.Path(mailbox.PilotScript)}
	if wait, err := d.queue.wait(number, d.cores); err != nil {
		return 0, err
	} else if wait > 0 {
		argv = append([]string{d.self, "await-turn", string(d.queue), strconv.Itoa(d.cores)}, argv...)
	}
	env := platform.Env(spec.SubmitEnv)
	if len(env) == 0 {
		env = os.Environ()
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = env.With(d.env...).With(ticketVariable+"="+strconv.Itoa(number), coresVariable+"="+strconv.Itoa(cores))
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = bid.Place.Dir, log, log, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it outlives the broker
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go cmd.Wait() //nolint:errcheck // only to reap it: its records tell how it ended
	fmt.Fprintln(lock, cmd.Process.Pid)
	return number, nil
}

// Snapshot implements [site.Driver].
func (d *Driver) Snapshot(context.Context, []string) (model.Snapshot, error) {
	tickets, err := d.queue.tickets(d.cores)
	load := model.PartitionLoad{Cores: d.cores, FreeCores: d.cores}
	snapshot := model.Snapshot{Exact: true}
	for _, t := range tickets {
		e := model.Entry{Handle: model.Handle{ID: strconv.Itoa(t.number)}, Tag: t.tag, Phase: model.PhaseRunning, State: "running"}
		if t.excess > 0 {
			e.Phase, e.State, e.Reason = model.PhaseWaiting, "waiting", "waiting for cores"
		}
		if t.early {
			e.Phase, e.State, e.Reason = model.PhaseWaiting, "waiting", "waiting for its time"
		} else {
			load.FreeCores = max(load.FreeCores-t.cores, 0)
		}
		snapshot.Entries = append(snapshot.Entries, e)
	}
	snapshot.Load = model.Load{partition: load}
	return snapshot, err
}

// Cancel implements [site.Driver]. The ticket's lock shows that its pid is still that process's.
func (d *Driver) Cancel(_ context.Context, h model.Handle) error {
	number, err := strconv.Atoi(h.ID)
	if err != nil {
		return fmt.Errorf("%q is no ticket", h.ID)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	t, live, err := d.queue.read(number)
	if live && t.pid > 0 {
		_ = syscall.Kill(-t.pid, syscall.SIGTERM) // it may have just ended
	}
	return err
}

// wait returns how soon a ticket's turn is worth looking for again, or 0 if it has come.
func (q queue) wait(number, cores int) (time.Duration, error) {
	tickets, err := q.tickets(cores)
	i := slices.IndexFunc(tickets, func(t ticket) bool { return t.number == number })
	if i < 0 {
		return 0, cmp.Or(err, fmt.Errorf("ticket %d is gone from %s", number, q))
	}
	wait := time.Duration(tickets[i].excess) * 20 * time.Millisecond
	if tickets[i].early {
		wait = max(time.Until(time.Unix(0, tickets[i].joins)), 1)
	}
	return min(wait, time.Second), nil
}

// AwaitTurn waits until this process's ticket may run on a machine of so many cores, and then turns
// into the command.
func AwaitTurn(dir string, cores int, argv []string) error {
	number, _ := strconv.Atoi(os.Getenv(ticketVariable))
	for {
		wait, err := queue(dir).wait(number, cores)
		if err != nil {
			return err
		}
		if wait == 0 {
			return syscall.Exec(argv[0], argv, os.Environ())
		}
		time.Sleep(wait)
	}
}

func hostname() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}
