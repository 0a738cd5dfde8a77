package testbed

import (
	"fmt"
	"syscall"
	"testing"
)

// Freeze suspends the controller. Commands then time out after ten seconds, and what they asked for
// still happens after [Cluster.Thaw].
func (c *Cluster) Freeze(tb testing.TB) {
	tb.Helper()
	must(tb, c.controller.signal(syscall.SIGSTOP))
	Eventually(tb, "the controller to freeze", func() bool {
		state, _ := status(c.controller.pid)
		return state == 'T'
	})
}

// Thaw lets a frozen controller carry on.
func (c *Cluster) Thaw(tb testing.TB) {
	tb.Helper()
	must(tb, c.thaw())
}

func (c *Cluster) thaw() error { return c.controller.signal(syscall.SIGCONT) }

// StopController shuts the controller down. It saves its queue, and running jobs carry on.
func (c *Cluster) StopController(tb testing.TB) {
	tb.Helper()
	c.Thaw(tb)
	must(tb, c.controller.signal(syscall.SIGTERM))
	Eventually(tb, "the controller to stop", func() bool { return !c.controller.running() })
}

// KillController ends the controller with no time to save its queue.
func (c *Cluster) KillController(tb testing.TB) {
	tb.Helper()
	c.controller.kill()
}

// StartController starts a stopped controller, and waits until it answers.
func (c *Cluster) StartController(tb testing.TB) {
	tb.Helper()
	must(tb, c.startController())
}

func (c *Cluster) startController() error {
	if c.controller.running() {
		return fmt.Errorf("the controller of %s is running already", c.Name)
	}
	controller, err := startDaemon(c.slurmDaemon("slurmctld.log", "slurmctld", "-D"))
	if err != nil {
		return err
	}
	c.controller = controller
	return controller.awaitReady(func() bool {
		// Ask only once the port is open: a refused command retries for whole seconds.
		return listening(slurmHost().Addr, c.ports.first) && c.Command("sinfo").Run() == nil
	})
}
