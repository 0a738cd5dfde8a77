package machine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Variables by which a pilot is told of its allocation.
const (
	TicketVariable = "BERTH_LOCAL_TICKET"
	CoresVariable  = "BERTH_LOCAL_CORES"
)

// Job is a pilot to be started. Its times are by the machine's clock.
type Job struct {
	Tag   string
	Place model.Place
	Env   platform.Env // all of it
	Self  string       // the berth program, which does the waiting

	// Terms makes it a booking, which Hold makes tentative for so long.
	Terms *model.Terms
	Hold  time.Duration

	// These count for a job with no terms.
	Cores int           // 0 for all
	Limit time.Duration // 0 for none
	Begin time.Time
}

// Submit queues or books a job, and returns its ticket's number. Every error is a refusal.
func (q Queue) Submit(job Job) (number int, err error) {
	err = q.with(func(s *session) error {
		t, lock, err := s.take(job)
		if err != nil {
			return err
		}
		defer lock.Close()
		number = t.Number
		return q.start(job, t, lock)
	})
	if _, rejected := errors.AsType[*model.Fault](err); err != nil && !rejected {
		return 0, model.Faultf(model.FaultRefused, "start the pilot: %v", err)
	}
	return number, err
}

// start starts the ticket's process, which is the pilot or will turn into it.
func (q Queue) start(job Job, t *ticket, lock *os.File) error {
	box := mailbox.Box(job.Place.Folder)
	log, err := os.Create(box.Path(mailbox.PilotLog))
	if err != nil {
		return err
	}
	defer log.Close()

	argv := []string{"/bin/bash", box.Path(mailbox.PilotScript)}
	if !t.Started {
		argv = append([]string{job.Self, "await-turn", q.Dir}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = t.environ(job.Env)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = job.Place.Dir, log, log, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it outlives the broker, and the ssh session
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // only to reap it: its records tell how it ended
	fmt.Fprintln(lock, cmd.Process.Pid)
	return nil
}

func (t *ticket) environ(env platform.Env) platform.Env {
	return env.With(TicketVariable+"="+strconv.Itoa(t.Number), CoresVariable+"="+strconv.Itoa(t.given())).Distinct()
}

// AwaitTurn waits until this process's ticket has started, and then turns into the command.
func AwaitTurn(dir string, argv []string) error {
	number, _ := strconv.Atoi(os.Getenv(TicketVariable))
	for {
		var t *ticket
		err := Queue{Dir: dir}.with(func(s *session) error {
			t = s.find(number)
			return nil
		})
		switch {
		case err != nil:
			return err
		case t == nil:
			return errors.New("its hold expired, or its ticket was removed, before it could start")
		case t.Stray:
			return fmt.Errorf("the calendar in %s was lost while it waited", dir)
		case t.Started:
			return syscall.Exec(argv[0], argv, t.environ(os.Environ()))
		}
		time.Sleep(t.nap)
	}
}

// Commit makes the booking with a tag firm.
func (q Queue) Commit(tag string) error {
	return q.with(func(s *session) error {
		if !s.commit(tag) {
			return model.Faultf(model.FaultRefused, "its hold expired before the agreement was committed")
		}
		return nil
	})
}

// Cancel ends a ticket's process. One that has not started gives up its place at once.
func (q Queue) Cancel(number int) error {
	return q.with(func(s *session) error {
		t := s.find(number)
		if t == nil {
			return nil
		}
		_, pid, err := q.read(number) // the ticket's lock shows that the pid is still that process's
		if pid > 0 {
			_ = syscall.Kill(-pid, syscall.SIGTERM) // it may have just ended
		}
		if err == nil && !t.Started {
			os.Remove(q.ticketPath(number))
			s.Tickets = slices.DeleteFunc(s.Tickets, func(other *ticket) bool { return other == t })
		}
		return err
	})
}

// Listing is the state of the machine, by its own clock.
type Listing struct {
	Entries []model.Entry
	Load    model.PartitionLoad
	Free    model.Capacity
}

// List returns the tickets of all brokers, and what is left.
func (q Queue) List() (l Listing, err error) {
	err = q.with(func(s *session) error {
		l = s.listing()
		return nil
	})
	return l, err
}

func (s *schedule) listing() Listing {
	l := Listing{Free: s.capacity(), Load: model.PartitionLoad{Cores: s.Size, FreeCores: s.idle()}}
	for _, t := range s.Tickets {
		e := model.Entry{Handle: model.Handle{ID: strconv.Itoa(t.Number)}, Tag: t.Tag, Phase: model.PhaseRunning, State: "running", Short: t.Short}
		if !t.Started {
			e.Phase, e.State, e.Reason = model.PhaseWaiting, "waiting", t.reason
		}
		if e.Reason == inLine { // a newcomer would wait behind it
			l.Load.FreeCores = 0
		}
		l.Entries = append(l.Entries, e)
	}
	l.Load.FreeCores = max(l.Load.FreeCores, 0)
	return l
}

// Shape returns what this machine has, with so many of its cores.
func Shape(cores int) model.Shape {
	shape := model.Shape{Count: 1, Names: []string{Name()}, Cores: cores, Memory: platform.Memory(), Processor: platform.Processor()}
	shape.Arch, shape.OS = platform.System()
	return shape
}

// Name returns the name of this machine.
func Name() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}
